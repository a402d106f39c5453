package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// Server returns the address of the server that holds the queue.
func (q *Queue) Server(ctx context.Context) (string, error) { return q.store.conn.Locate(ctx, q.void) }

// A Pinger checks that a queue's server takes writes. It has a connection of its own, so no other call can delay it.
type Pinger struct {
	Queue *Queue
	conn  *conn.Dedicated
}

// NewPinger returns a pinger, which must be closed.
func (q *Queue) NewPinger() *Pinger { return &Pinger{Queue: q, conn: q.store.conn.Dedicated(q.void)} }

// Ping makes one attempt, changes nothing, and returns the server's time.
func (p *Pinger) Ping(ctx context.Context) (now time.Time, err error) {
	err = p.conn.Try(ctx, func(c *conn.Conn) (err error) {
		c.Send("DEL", p.Queue.void) // its refusal becomes that of the next command
		now, err = readClock(c)
		return err
	})
	return now, err
}

// Close closes its connection.
func (p *Pinger) Close() { p.conn.Close() }
