/*
 * A model, for Spin, of the rule for replicas in internal/conn/replicas.go. TestTheModelOfReplicas
 * checks it.
 *
 * Server 0 is the primary, and 1 and 2 are its replicas. A client makes two changes. Meanwhile one
 * replica may die, and there may be one failover: planned, or after the primary is killed or cut off.
 * A killed primary may restart at any moment. The new primary must have every confirmed change.
 *
 * Two weaker rules must fail:
 *   -DANY_ONE       any one replica confirms a change
 *   -DNO_WITNESSES  a client believes what the primary says of its replicas
 *
 * The witnesses are one party here, which knows of a failover from its start. A replica that is
 * attached is healthy, and none joins later.
 */

#define NOBODY 3

byte has[3];                  /* the changes that a server has, a bit for each */
bool up[3] = true;
byte follows[3];              /* the primary that a replica is attached to, or NOBODY */
bool cut_off;                 /* server 0 reaches only the client */

byte named;                   /* the primary that the witnesses name */
bool failing_over;
byte confirmed;

#define ATTACHED(r, p) (r != p && up[r] && follows[r] == p)
#define HAS(r, p, change) (ATTACHED(r, p) && (has[r] & change) != 0)
#define HEALTHY(p)     (ATTACHED(1, p) + ATTACHED(2, p))
#define VOUCHED(p)     (named == p && !failing_over && up[p] && !(p == 0 && cut_off))
/* Unless the witnesses vouch for the primary, all the replicas that they list count. */
#define WITNESSED(p)   (p != 0 -> 0 : (VOUCHED(p) -> up[1] + up[2] : 2))
#define MAX(a, b)      (a > b -> a : b)

active proctype replication() {
end:
  do
  :: atomic { ATTACHED(1, follows[1] % 3) && up[follows[1]] && !(follows[1] == 0 && cut_off) -> has[1] = has[follows[1]] }
  :: atomic { ATTACHED(2, follows[2] % 3) && up[follows[2]] && !(follows[2] == 0 && cut_off) -> has[2] = has[follows[2]] }
  od
}

active proctype client() {
  byte target, need, count, change = 1;
  bool known;
end:
  do
  :: atomic { target != named -> target = named; need = 0; known = false }  /* it hears of the failover */
  :: atomic { need = 0; known = false }                                     /* a new process takes its place */
  :: change <= 2 && up[target] && follows[target] == NOBODY && (known || target == named) ->
     atomic {
#ifndef NO_WITNESSES
       if
       :: !known -> need = WITNESSED(target)
       :: else
       fi;
#endif
       known = true;
       need = MAX(need, HEALTHY(target))
     }
     if
     :: atomic { up[target] && follows[target] == NOBODY -> has[target] = has[target] | change }
        atomic {
          count = HAS(1, target, change) + HAS(2, target, change);
#ifdef ANY_ONE
          need = (need > 1 -> 1 : need);
#endif
          /* After a failed wait, the number falls to what the witnesses count. */
          if
          :: count < need && VOUCHED(target) && WITNESSED(target) < need && target == 0 -> need = MAX(count, WITNESSED(target))
          :: else
          fi;
          if
          :: up[target] && count >= need -> confirmed = confirmed | change; change = change * 2
          :: else
          fi;
          count = 0
        }
     :: else
     fi
  od
}

active proctype replica_dies() {
end:
  atomic { named == 0 && !failing_over && up[0] && !cut_off -> up[2] = false }
}

active proctype failover() {
  byte promoted;
  follows[0] = NOBODY;
end:
  atomic {
    failing_over = true;
    if
    :: skip           /* planned */
    :: cut_off = true
    :: up[0] = false; follows[1] = NOBODY; follows[2] = NOBODY; run restart()
    fi
  }
  /* Any replica that lives may be chosen, not only the one that is furthest. */
  atomic {
    if
    :: promoted = 1
    :: up[2] -> promoted = 2
    fi;
    follows[promoted] = NOBODY
  }
  atomic { named = promoted; failing_over = false }
  follows[3 - promoted] = promoted;
  follows[0] = promoted
}

proctype restart() { up[0] = true }

active proctype promise() {
end:
  atomic { named != 0 && (confirmed & ~has[named]) != 0 -> assert(false) }
}
