package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// Now reads Redis's clock. It does not wait for a server that is away.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	err = s.conn.DoIfUp(ctx, s.queuesKey(), func(c *conn.Conn) (err error) {
		now, err = readClock(c)
		return err
	})
	return now, err
}

// Now reads the clock of the queue's server, in one attempt.
func (q *Queue) Now(ctx context.Context) (now time.Time, err error) {
	err = q.store.conn.Try(ctx, q.void, func(c *conn.Conn) (err error) {
		now, err = readClock(c)
		return err
	})
	return now, err
}

// readClock returns the server's time, or zero with an error.
func readClock(c *conn.Conn) (time.Time, error) {
	r := conn.Read(c.Do("TIME"))
	if now := clockOf(r); r.Err() == nil {
		return now, nil
	}
	return time.Time{}, r.Err()
}

// clockOf takes the reply to TIME.
func clockOf(r *conn.Reply) time.Time { return time.Unix(r.Int(), r.Int()*1000) }

// nowMillis is readClock in Unix ms.
func nowMillis(c *conn.Conn) (int64, error) {
	now, err := readClock(c)
	return now.UnixMilli(), err
}
