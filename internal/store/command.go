package store

import (
	"context"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/conn"
)

// A sender makes a call on the server that holds a key. It is a [conn.Client]'s Do, which repeats
// the call after a transient failure, or its Try, which makes one attempt.
type sender func(ctx context.Context, key string, call func(*conn.Conn) error) error

// resultOf makes a call on the server that holds key, and returns the last attempt's result.
func resultOf[T any](ctx context.Context, send sender, key string, call func(*conn.Conn) (T, error)) (result T, err error) {
	err = send(ctx, key, func(c *conn.Conn) (err error) {
		result, err = call(c)
		return err
	})
	return result, err
}

// command runs a Redis command whose first argument is its key.
func command(ctx context.Context, send sender, name, key string, args ...any) (any, error) {
	return resultOf(ctx, send, key, func(c *conn.Conn) (any, error) { return c.Do(name, append([]any{key}, args...)...) })
}

// read runs a command that reads one of the queue's keys and answers with an array. It repeats the
// command after a transient failure.
func (q *Queue) read(ctx context.Context, name string, k key, args ...any) *conn.Reply {
	reply, err := command(ctx, q.store.conn.Do, name, q.key(k), args...)
	return conn.Read(reply, q.afterError(ctx, err))
}

// stringOrNil returns the string that a command answered with, or nil if there is none.
func stringOrNil(reply any, err error) ([]byte, error) {
	text, _ := reply.([]byte)
	return text, err
}

// scanStart is the cursor with which a scan begins, and which Redis returns at its end.
const scanStart = "0"

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// scanNames returns a set's members (SSCAN) or the names in a hash (HSCAN) or sorted set (ZSCAN),
// sorted.
func (s *Store) scanNames(ctx context.Context, scan, key string) ([]string, error) {
	var all []string
	err := s.conn.Do(ctx, key, func(c *conn.Conn) error {
		for cursor := scanStart; ; {
			r := conn.Read(c.Do(scan, key, cursor, "COUNT", 1000))
			cursor = r.Text()
			for items := r.Array(); items.More(); {
				all = append(all, items.Text())
				if scan != "SSCAN" {
					items.Bytes()
				}
			}
			if r.Err() != nil || cursor == scanStart {
				return r.Err()
			}
		}
	})
	slices.Sort(all)
	return slices.Compact(all), err
}

// scanKeys visits one page of the queue's keys whose names match a pattern, and returns the next
// cursor, or "" at the end. Each page is a call of its own, since a scan of a large database
// outlasts any one deadline.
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
