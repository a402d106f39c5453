package doctor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// trialScript does what dueq's scripts do and some servers refuse: it reads the clock, and writes
// to a key that it derives from the declared one. That key never exists, so nothing changes.
var trialScript = conn.NewScript(`redis.call('TIME') return redis.call('DEL', KEYS[1] .. ':derived')`)

// diagnoseScripts runs a script, because a server can allow every command and still refuse the
// script.
func diagnoseScripts(ctx context.Context, s *store.Store, queue string) Finding {
	key := s.Names(queue).QueueKey
	err := s.Conn().Do(ctx, key, func(c *conn.Conn) error {
		_, err := c.Eval(trialScript, key)
		return err
	})
	if err != nil {
		seen, remedy := conn.Remedy(err)
		return checkScripts.problem("a script fails, so no job can be stored: "+seen,
			cmp.Or(remedy, "use a server whose scripts may call TIME and use keys that they do not declare"))
	}
	return checkScripts.ok("scripts may read the clock and derive keys")
}

// diagnoseReplicas checks that each primary has replicas that can confirm changes, if it is meant to.
func diagnoseReplicas(ctx context.Context, s *store.Store) (found []Finding) {
	err := s.Conn().EachPrimary(ctx, func(addr string, c *conn.Conn) error {
		info, err := c.Info("replication")
		if unanswered(err) {
			return err
		}
		if s.Replicas <= 0 && !s.Conn().ExpectsReplicas(info) {
			return nil
		}
		healthy, err := c.CaughtUpReplicas(info)
		if err != nil {
			return err
		}
		confirmed, err := c.AwaitReplicas(cmp.Or(max(s.Replicas, 0), healthy))
		if unanswered(err) {
			return err
		}
		if len(info) == 0 {
			healthy = confirmed
		}
		f := replicaFinding(s.Replicas, healthy, min(confirmed, healthy), err)
		f.Server = addr
		found = append(found, f)
		return nil
	})
	if err != nil {
		found = append(found, checkReplicas.failed(err))
	}
	return found
}

// replicaFinding judges one primary. setting is the client's Replicas, and confirmed and err are the
// outcome of a WAIT.
func replicaFinding(setting, healthy, confirmed int, err error) Finding {
	switch {
	case err != nil && setting > 0:
		return checkReplicas.problem(fmt.Sprintf("every change fails, since the server refuses WAIT: %v", err),
			"allow the Redis user +wait or, if the server has no WAIT, leave out --replicas (Replicas in Go)")
	case confirmed < setting:
		return checkReplicas.problem(fmt.Sprintf("%d of %s answered, so every change reports that it is not replicated", confirmed, textfmt.Count(setting, "replica")),
			"bring the replicas back, or leave out --replicas (Replicas in Go)")
	case healthy == 0:
		return checkReplicas.warning("unprotected: no replica has all of its data, so a failover can lose changes", "bring a replica back, and let it catch up")
	case setting == conn.NoReplicas:
		return checkReplicas.warning("unprotected: changes wait for no replica, so a failover can undo them", "leave out --replicas none (Replicas: -1 in Go)")
	case err != nil:
		return checkReplicas.warning(fmt.Sprintf("unprotected: the server refuses WAIT, so a failover can undo changes: %v", err), "allow the Redis user +wait")
	default:
		return checkReplicas.ok(textfmt.Count(healthy, "replica") + " can confirm changes")
	}
}

// diagnoseSentinels checks that each sentinel would announce a failover to this user.
func diagnoseSentinels(ctx context.Context, s *store.Store) (found []Finding) {
	for _, trial := range s.Conn().TrySentinels(ctx) {
		f := checkSentinels.ok("it announces failovers")
		if conn.Forbidden(trial.Err) {
			f = checkSentinels.warning("the user may not listen for failovers or list the replicas, so clients learn of a failover late",
				"on the sentinel, `ACL SETUSER NAME "+conn.SentinelRights+"`, and the same in its configuration")
		} else if trial.Err != nil {
			seen, _ := conn.Remedy(trial.Err)
			f = checkSentinels.warning(seen, "check that the sentinel runs, and takes the URL's sentinel_user and sentinel_password")
		}
		f.Server = trial.Addr
		found = append(found, f)
	}
	return found
}
