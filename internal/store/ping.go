package store

import (
	"context"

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

// Ping makes one attempt, and changes nothing.
func (p *Pinger) Ping(ctx context.Context) error {
	return p.conn.Try(ctx, func(c *conn.Conn) error {
		_, err := c.Do("DEL", p.Queue.void)
		return err
	})
}

// Close closes its connection.
func (p *Pinger) Close() { p.conn.Close() }
