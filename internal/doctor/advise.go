package doctor

import (
	"context"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// Advise warns, once for each store, about server settings that weaken dueq's guarantees. It waits
// for Redis until ctx ends.
func Advise(ctx context.Context, s *store.Store) {
	s.AdviseOnce(ctx, func() bool {
		info, err := readInfo(ctx, s)
		for conn.Unavailable(err) && wait.Sleep(ctx, time.Second, nil) {
			info, err = readInfo(ctx, s)
		}
		if ctx.Err() != nil {
			return false
		}
		var policy string
		for _, fields := range info {
			if p := fields["maxmemory_policy"]; p != "noeviction" {
				policy = p
			}
		}
		switch {
		case conn.Forbidden(err):
			s.Log.Warn("the Redis user may not run INFO, so its eviction policy is unknown: make sure that it is noeviction")
		case strings.HasPrefix(policy, "allkeys"):
			s.Log.Warnf("Redis's maxmemory-policy is %s, so it can delete jobs when full: set it to noeviction", policy)
		case strings.HasPrefix(policy, "volatile"):
			s.Log.Warnf("Redis's maxmemory-policy is %s, so it can delete the movers' lock when full: set it to noeviction", policy)
		}
		if conn.RefusalOf(tryPublish(ctx, s)).Denied() {
			s.Log.Warnf("the Redis user may not PUBLISH, so jobs with short delays start up to a second late: allow it, with &%s:*", s.Namespace)
		}
		return true
	})
}

// readInfo returns the fields of INFO for each primary, by address, in one attempt.
func readInfo(ctx context.Context, s *store.Store) (map[string]map[string]string, error) {
	servers := map[string]map[string]string{}
	err := s.Conn().EachPrimary(ctx, func(addr string, c *conn.Conn) error {
		text, err := redis.String(c.Do("INFO"))
		servers[addr] = infoFields(text)
		return err
	})
	return servers, err
}

// tryPublish sends the movers a harmless message, to see whether that is allowed.
func tryPublish(ctx context.Context, s *store.Store) error {
	names := s.Names("")
	return s.Conn().Try(ctx, names.QueueList, func(c *conn.Conn) error {
		_, err := c.Do("PUBLISH", names.MoversChannel, "")
		return err
	})
}
