package store

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// A When is an instant or, if that is zero, a delay on Redis's clock.
type When struct {
	At time.Time
	In time.Duration
}

// Check refuses what is contradictory or cannot be stored.
func (w When) Check() error {
	switch {
	case !w.At.IsZero() && w.In != 0:
		return record.Invalid("both a time and a delay are given: give one")
	case w.At.After(record.LastDue):
		return record.Invalid("the time is in the year %d, after %d: check its unit", w.At.Year(), record.LastDue.Year()-1)
	}
	return nil
}

// Add returns the time that is d after w. A negative delay counts as none.
func (w When) Add(d time.Duration) When {
	if w.At.IsZero() {
		return When{In: min(max(w.In, 0), math.MaxInt64-d) + d}
	}
	return When{At: w.At.Add(d)}
}

// String returns w as due_time.lua reads it, rounded up so that no job is early.
func (w When) String() string {
	if w.At.IsZero() {
		return "+" + strconv.FormatInt(w.delayMillis(), 10)
	}
	return "@" + strconv.FormatInt(record.CeilMillis(w.At), 10)
}

func (w When) delayMillis() int64 {
	ms := max(w.In, 0).Milliseconds()
	if w.In%time.Millisecond > 0 {
		ms++
	}
	return ms
}

// resolve returns the time that due_time.lua makes of w, when Redis's clock reads now (Unix ms) and
// micros.
func (w When) resolve(now, micros int64) time.Time {
	switch delay := w.delayMillis(); {
	case !w.At.IsZero():
		return time.UnixMilli(record.CeilMillis(w.At))
	case delay > 0 && micros > 0:
		return time.UnixMilli(now + 1 + delay)
	default:
		return time.UnixMilli(now + delay)
	}
}

// instant returns the time of a Unix millisecond, or the zero time for 0.
func instant(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

// Now reads Redis's clock. It does not wait for a server that is down.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	return resultOf(ctx, s.conn.DoIfUp, s.queuesKey(), readClock)
}

// Now reads the clock of the queue's server, in one attempt.
func (q *Queue) Now(ctx context.Context) (time.Time, error) {
	return resultOf(ctx, q.store.conn.Try, q.void, readClock)
}

// readClock returns the server's time, or zero with an error.
func readClock(c *conn.Conn) (time.Time, error) {
	r := conn.Read(c.Do("TIME"))
	if now := clockOf(r); r.Err() == nil {
		return now, nil
	}
	return time.Time{}, r.Err()
}

// clockOf parses the reply to TIME.
func clockOf(r *conn.Reply) time.Time { return time.Unix(r.Int(), r.Int()*1000) }

// nowMillis is readClock in Unix ms.
func nowMillis(c *conn.Conn) (int64, error) {
	now, err := readClock(c)
	return now.UnixMilli(), err
}

// Server returns the address of the server that holds the queue.
func (q *Queue) Server(ctx context.Context) (string, error) { return q.store.conn.Locate(ctx, q.void) }

// clockAheadOf returns how far the clock of q's server is ahead of the clock of other's server.
func (q *Queue) clockAheadOf(ctx context.Context, other *Queue) (time.Duration, error) {
	otherServer, otherErr := other.Server(ctx)
	server, err := q.Server(ctx)
	if err = errors.Join(otherErr, err); err != nil || server == otherServer {
		return 0, err
	}
	otherNow, otherErr := other.Now(ctx)
	now, err := q.Now(ctx)
	return now.Sub(otherNow), errors.Join(otherErr, err)
}

// A Pinger checks that a queue's server takes writes. It has a connection of its own, so no other
// call can delay it.
type Pinger struct {
	Queue *Queue
	conn  *conn.Dedicated
}

// NewPinger returns a pinger, which must be closed.
func (q *Queue) NewPinger() *Pinger { return &Pinger{Queue: q, conn: q.store.conn.Dedicated(q.void)} }

// Ping makes one attempt, changes nothing, and returns the server's time.
func (p *Pinger) Ping(ctx context.Context) (now time.Time, err error) {
	err = p.conn.Try(ctx, func(c *conn.Conn) (err error) {
		c.Send("DEL", p.Queue.void) // if the server refuses this write, the next command returns the error
		now, err = readClock(c)
		return err
	})
	return now, err
}

// Dialed returns when it last connected. The server may have restarted or failed over before that.
func (p *Pinger) Dialed() time.Time { return p.conn.Dialed() }

// Close closes its connection.
func (p *Pinger) Close() { p.conn.Close() }
