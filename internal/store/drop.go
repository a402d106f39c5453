package store

import (
	"context"
	"slices"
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
	for _, name := range s.withUsed(names) {
		if err := s.Queue(name).drop(ctx); err != nil {
			return err
		}
	}
	for _, name := range s.withUsed(nil) {
		s.Queue(name).Forget() // or the next job would not list it again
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

// drop deletes the queue's keys.
func (q *Queue) drop(ctx context.Context) (err error) {
	for cursor := scanStart; cursor != "" && err == nil; {
		cursor, err = q.scanKeys(ctx, "*", cursor, func(c *conn.Conn, keys []string) error {
			_, err := c.Do("UNLINK", redis.Args{}.AddFlat(keys)...)
			return err
		})
	}
	return err
}

const scanStart = "0"

// scanKeys visits one page of the queue's keys whose names match a pattern, and returns the next cursor, or "" at the end.
// Each page is a call of its own, since a scan of a large database outlasts any one deadline.
func (q *Queue) scanKeys(ctx context.Context, pattern, cursor string, visit func(c *conn.Conn, keys []string) error) (next string, err error) {
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) error {
		r := conn.Read(c.Do("SCAN", cursor, "MATCH", globEscaper.Replace(q.prefix)+pattern, "COUNT", maxBatch))
		if next = r.Text(); next == scanStart {
			next = ""
		}
		keys := r.Array().Texts()
		for some := range slices.Chunk(keys, maxBatch) {
			if err := visit(c, some); err != nil {
				return err
			}
		}
		return r.Err()
	})
	return next, err
}
