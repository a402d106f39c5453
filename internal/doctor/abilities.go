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

// diagnoseReplicas asks each primary for the confirmation that the client's changes wait for.
func diagnoseReplicas(ctx context.Context, s *store.Store) (found []Finding) {
	if s.Replicas == 0 {
		return nil
	}
	err := s.Conn().EachPrimary(ctx, func(addr string, c *conn.Conn) error {
		n, _, err := c.AwaitReplicas(s.Replicas, s.ReplicaTimeout)
		d := checkReplicas.ok(textfmt.Count(n, "replica") + " can confirm changes")
		switch {
		case answered(err):
			seen, remedy := conn.Remedy(err)
			d = checkReplicas.problem("every change fails: "+seen, cmp.Or(remedy, "look in Redis's log"))
		case err != nil:
			return err
		case n < s.Replicas:
			d = checkReplicas.problem(fmt.Sprintf("%d of %s answered, so every change reports that it is not replicated", n, textfmt.Count(s.Replicas, "replica")),
				"bring the replicas back, or lower --replicas (Replicas in Go)")
		}
		d.Server = addr
		found = append(found, d)
		return nil
	})
	if err != nil {
		found = append(found, checkReplicas.failed(err))
	}
	return found
}

// diagnoseSentinels checks that each sentinel would announce a failover to this user.
func diagnoseSentinels(ctx context.Context, s *store.Store) (found []Finding) {
	for _, trial := range s.Conn().TrySentinels(ctx) {
		d := checkSentinels.ok("it announces failovers")
		if conn.Forbidden(trial.Err) {
			d = checkSentinels.warning("the user may not listen for failovers, so every client keeps asking instead",
				"on the sentinel, `ACL SETUSER NAME "+conn.SentinelRights+"`, and the same in its configuration")
		} else if trial.Err != nil {
			seen, _ := conn.Remedy(trial.Err)
			d = checkSentinels.warning(seen, "check that the sentinel runs, and takes the URL's sentinel_user and sentinel_password")
		}
		d.Server = trial.Addr
		found = append(found, d)
	}
	return found
}
