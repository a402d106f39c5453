package store

import (
	"context"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Drop deletes the namespace's queues with all their jobs, the list of queues
// and the movers' lock. Stop its pools and movers first. A namespace that only
// begins like this one, such as "shop:eu" beside "shop", is left alone.
func (s *Store) Drop(ctx context.Context) error {
	s.background.Wait() // a registration under way would bring the list back
	names, err := s.QueueNames(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.Queue(name).drop(ctx); err != nil {
			return err
		}
	}
	// The list goes last, so that a Drop that fails can be repeated.
	for _, key := range []string{s.LeaderKey(), s.queuesKey()} {
		err := s.conn.Do(ctx, key, func(c *conn.Conn) error {
			_, err := c.Do("UNLINK", key)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// drop deletes the queue's keys. Each page is a call of its own, since a scan
// of a large database outlasts any one deadline.
func (q *Queue) drop(ctx context.Context) error {
	pattern := globEscaper.Replace(q.prefix) + "*"
	for cursor := "0"; ; {
		var next string
		err := q.store.conn.Do(ctx, q.prefix, func(c *conn.Conn) error {
			r := conn.Read(c.Do("SCAN", cursor, "MATCH", pattern, "COUNT", maxBatch))
			next = r.Text()
			keys := r.Array().Texts()
			if r.Err() != nil || len(keys) == 0 {
				return r.Err()
			}
			_, err := c.Do("UNLINK", redis.Args{}.AddFlat(keys)...)
			return err
		})
		cursor = next
		if err != nil || cursor == "0" {
			return err
		}
	}
}
