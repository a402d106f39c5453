package store

import (
	"context"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// LoadPayloads reads the payloads of one claim that are stored apart. It returns the
// deliveries whose job was cancelled or replaced since the claim: their payload
// is gone, and they must not run. It is safe beside the Member's other methods.
func (m *Member) LoadPayloads(ctx context.Context, apart []*Delivery) (gone map[record.Ticket]bool, err error) {
	gone = map[record.Ticket]bool{}
	if len(apart) == 0 {
		return gone, nil
	}
	size := 0
	for _, d := range apart {
		size += d.Apart
	}
	return gone, m.queue.fetch(ctx, apart, size, gone)
}

func (q *Queue) fetch(ctx context.Context, batch []*Delivery, size int, gone map[record.Ticket]bool) error {
	payloadsOf, recordsOf := []any{q.key(payloadsKey)}, []any{q.key(jobsKey)}
	for _, d := range batch {
		payloadsOf, recordsOf = append(payloadsOf, d.Ticket.Field()), append(recordsOf, d.Ticket.Field())
	}
	return q.store.conn.Try(ctx, q.void, func(c *conn.Conn) error {
		c.AllowBytes(size)
		payloads := conn.Read(c.Do("HMGET", payloadsOf...))
		if payloads.Err() != nil {
			return payloads.Err()
		}
		// A ticket never becomes live again, so if it is still live after
		// the read, the payload was its own.
		records := conn.Read(c.Do("HMGET", recordsOf...))
		for _, d := range batch {
			whole := d.SetApart(payloads.Bytes())
			switch {
			case record.TicketOf(records.Bytes(), d.ID) != d.Ticket:
				gone[d.Ticket] = true
			case !whole:
				d.Err = record.ErrUnreadable
			}
		}
		return records.Err()
	})
}
