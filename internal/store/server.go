package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

// Conn returns the store's connections, for commands that touch no queue.
func (s *Store) Conn() *conn.Client { return s.conn }

// Address names the Redis, without credentials.
func (s *Store) Address() string { return s.conn.String() }

// Leader returns the mover that holds the lock, or "".
func (s *Store) Leader(ctx context.Context) (id string, err error) {
	err = s.conn.Do(ctx, s.LeaderKey(), func(c *conn.Conn) error {
		id, err = redis.String(c.Do("GET", s.LeaderKey()))
		if errors.Is(err, redis.ErrNil) {
			return nil
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("read the movers' lock: %w", err)
	}
	return id, nil
}

// AdviseOnce calls advise unless an earlier call has finished, so that a client's pools and movers
// do not each repeat a warning. It waits for one under way, to take over from it, only until ctx ends.
func (s *Store) AdviseOnce(ctx context.Context, advise func() (finished bool)) {
	select {
	case s.advising <- struct{}{}:
		defer func() { <-s.advising }()
		s.advised = s.advised || advise()
	case <-ctx.Done():
	}
}

// Pattern matches the namespace's keys and channels.
func (s *Store) Pattern() string { return globEscaper.Replace(s.Namespace) + ":*" }

// IsQueueKey reports whether key has the form of a queue's keys, today's or a later format's.
func (s *Store) IsQueueKey(key string) bool {
	rest, ours := strings.CutPrefix(key, s.Namespace+":{")
	return ours && strings.Contains(rest, "}:")
}

// Names are one of each sort of key and channel that a Redis user must be allowed.
type Names struct {
	QueueKey, QueueList, Lock   string
	MoversChannel, PoolsChannel string
}

// Names returns the namespace's names, with a key of the given queue that is never written.
// That queue does not count as used, since it need not exist.
func (s *Store) Names(queue string) Names {
	return Names{
		QueueKey: s.newQueue(queue).void, QueueList: s.queuesKey(), Lock: s.LeaderKey(),
		MoversChannel: s.moversChannel(), PoolsChannel: s.poolsChannel(),
	}
}

// Held counts the jobs that pools hold, the runs of cancelled jobs too.
func Held(pools []Pool) (n int) {
	for _, p := range pools {
		n += p.Holds
	}
	return n
}
