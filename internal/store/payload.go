package store

import (
	"context"

	"github.com/dueq-go/dueq/internal/conn"
)

const maxFetchBytes = 4 << 20

// LoadPayloads reads the payloads that are stored apart. It returns the
// deliveries whose job was cancelled or replaced since the claim: their payload
// is gone, and they must not run.
func (m *Member) LoadPayloads(ctx context.Context, claimed []Delivery) (gone map[Ticket]bool, err error) {
	var (
		batch []*Delivery
		size  int
	)
	for i := range claimed {
		if d := &claimed[i]; d.Apart > 0 {
			batch, size = append(batch, d), size+d.Apart
		}
		if len(batch) > 0 && (size >= maxFetchBytes || i == len(claimed)-1) {
			if gone == nil {
				gone = map[Ticket]bool{}
			}
			if err := m.queue.fetch(ctx, batch, size, gone); err != nil {
				return nil, err
			}
			batch, size = nil, 0
		}
	}
	return gone, nil
}

func (q *Queue) fetch(ctx context.Context, batch []*Delivery, size int, gone map[Ticket]bool) error {
	fields, tickets := []any{q.prefix + "payloads"}, []any{q.prefix + "running"}
	for _, d := range batch {
		fields, tickets = append(fields, d.Ticket.field()), append(tickets, string(d.Ticket))
	}
	return q.store.conn.Try(ctx, q.void, func(c *conn.Conn) error {
		c.AllowBytes(size)
		payloads := conn.Read(c.Do("HMGET", fields...))
		if payloads.Err() != nil {
			return payloads.Err()
		}
		// A ticket never returns to running, so if it is there after the read,
		// the payload was its own.
		owners := conn.Read(c.Do("HMGET", tickets...))
		for _, d := range batch {
			switch d.Payload = payloads.Bytes(); {
			case owners.Bytes() == nil:
				gone[d.Ticket] = true
			case len(d.Payload) != d.Apart:
				d.Err = ErrUnreadable
			}
		}
		return owners.Err()
	})
}
