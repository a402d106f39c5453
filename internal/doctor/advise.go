package doctor

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// Advise warns, once for each store, about server settings that weaken dueq's guarantees. It waits
// for Redis until ctx ends.
func Advise(ctx context.Context, s *store.Store) {
	s.AdviseOnce(ctx, func() bool {
		policy, err := readEvictionPolicy(ctx, s)
		for conn.Unavailable(err) && wait.Sleep(ctx, time.Second, nil) {
			policy, err = readEvictionPolicy(ctx, s)
		}
		refusal := s.Conn().CheckKeepsJobs(ctx, s.LeaderKey())
		switch {
		case ctx.Err() != nil:
			return false
		case errors.Is(refusal, conn.ErrForgetful):
			s.Log.Error(refusal.Error())
		case conn.Forbidden(err):
			s.Log.Warn("the Redis user may not run INFO, so dueq cannot check that the server keeps jobs: allow it, with +info")
		case strings.HasPrefix(policy, "volatile"):
			s.Log.Warnf("Redis's maxmemory-policy is %s, so it can delete results and the movers' lock when full: set it to noeviction", policy)
		}
		if conn.RefusalOf(tryPublish(ctx, s)).Denied() {
			s.Log.Warnf("the Redis user may not PUBLISH, so jobs with short delays start up to a second late: allow it, with &%s:*", s.Namespace)
		}
		return true
	})
}

// readEvictionPolicy returns a primary's policy that is not noeviction, or "", in one attempt.
func readEvictionPolicy(ctx context.Context, s *store.Store) (policy string, err error) {
	err = s.Conn().EachPrimary(ctx, func(_ string, c *conn.Conn) error {
		info, err := c.Info()
		if p := info["maxmemory_policy"]; p != "noeviction" {
			policy = p
		}
		return err
	})
	return policy, err
}

// tryPublish sends the movers a harmless message, to see whether that is allowed.
func tryPublish(ctx context.Context, s *store.Store) error {
	names := s.Names("")
	return s.Conn().Try(ctx, names.QueueList, func(c *conn.Conn) error {
		_, err := c.Do("PUBLISH", names.MoversChannel, "")
		return err
	})
}
