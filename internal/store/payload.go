package store

import (
	"context"

	"github.com/gomodule/redigo/redis"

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
	q, size := m.queue, 0
	payloadsOf, recordsOf := redis.Args{q.key(payloadsKey)}, redis.Args{q.key(jobsKey)}
	for _, d := range apart {
		payloadsOf, recordsOf = append(payloadsOf, d.Ticket.Field()), append(recordsOf, d.Ticket.Field())
		size += d.Apart
	}
	return gone, q.store.conn.Try(ctx, q.void, func(c *conn.Conn) error {
		c.AllowBytes(size)
		payloads := conn.Read(c.Do("HMGET", payloadsOf...))
		if payloads.Err() != nil {
			return payloads.Err()
		}
		// A ticket never becomes live again, so if it is still live after
		// the read, the payload was its own.
		records := conn.Read(c.Do("HMGET", recordsOf...))
		for _, d := range apart {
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
