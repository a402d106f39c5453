package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/wait"
)

// Address names the Redis, without credentials.
func (s *Store) Address() string { return s.conn.String() }

// Now reads Redis's clock, in one attempt.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	err = s.conn.Try(ctx, s.queuesKey(), func(c *conn.Conn) error {
		r := conn.Read(c.Do("TIME"))
		now = time.Unix(r.Int(), r.Int()*1000)
		return r.Err()
	})
	return now, err
}

// Leader returns the mover that holds the lock, or "".
func (s *Store) Leader(ctx context.Context) (id string, err error) {
	err = s.conn.Do(ctx, s.LeaderKey(), func(c *conn.Conn) error {
		if id, err = redis.String(c.Do("GET", s.LeaderKey())); errors.Is(err, redis.ErrNil) {
			return nil
		}
		return err
	})
	return id, err
}

// Info returns the fields of INFO for each primary, by address, in one attempt.
func (s *Store) Info(ctx context.Context) (map[string]map[string]string, error) {
	servers := map[string]map[string]string{}
	err := s.conn.EachPrimary(ctx, func(addr string, c *conn.Conn) error {
		text, err := redis.String(c.Do("INFO"))
		servers[addr] = infoFields(text)
		return err
	})
	return servers, err
}

func infoFields(text string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// TryPublish sends the movers a harmless message, to see whether that is allowed.
func (s *Store) TryPublish(ctx context.Context) error {
	return s.conn.Try(ctx, s.queuesKey(), func(c *conn.Conn) error {
		_, err := c.Do("PUBLISH", s.moversChannel(), "")
		return err
	})
}

// Advise warns, once for the store, of server settings that weaken the
// promises. It waits for Redis until ctx ends.
func (s *Store) Advise(ctx context.Context) {
	s.advise.Do(func() {
		info, err := s.Info(ctx)
		for conn.Unavailable(err) && wait.Sleep(ctx, time.Second, nil) {
			info, err = s.Info(ctx)
		}
		var policy string
		for _, fields := range info {
			if p := fields["maxmemory_policy"]; p != "noeviction" {
				policy = p
			}
		}
		switch {
		case Forbidden(err):
			s.Log.Warn("the Redis user may not run INFO, so its eviction policy is unknown: make sure that it is noeviction")
		case strings.HasPrefix(policy, "allkeys"):
			s.Log.Warnf("Redis's maxmemory-policy is %s, so it can delete jobs when full: set it to noeviction", policy)
		case strings.HasPrefix(policy, "volatile"):
			s.Log.Warnf("Redis's maxmemory-policy is %s, so it can delete the movers' lock when full: set it to noeviction", policy)
		}
		if conn.Says(s.TryPublish(ctx), "NOPERM") {
			s.Log.Warnf("the Redis user may not PUBLISH, so jobs with short delays start up to a second late: allow it, with &%s:*", s.Namespace)
		}
	})
}
