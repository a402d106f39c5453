package store

import (
	"bytes"
	"context"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

const maxFetchBytes = 4 << 20

// LoadPayloads reads the payloads that are stored apart. It returns the
// deliveries whose job was cancelled or replaced since the claim: their payload
// is gone, and they must not run.
func (m *Member) LoadPayloads(ctx context.Context, claimed []Delivery) (gone map[record.Ticket]bool, err error) {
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
				gone = map[record.Ticket]bool{}
			}
			if err := m.queue.fetch(ctx, batch, size, gone); err != nil {
				return nil, err
			}
			batch, size = nil, 0
		}
	}
	return gone, nil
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
		// A ticket never becomes live again, so if its record is unchanged after
		// the read, the payload was its own.
		records := conn.Read(c.Do("HMGET", recordsOf...))
		for _, d := range batch {
			switch d.Payload = payloads.Bytes(); {
			case !bytes.Equal(records.Bytes(), d.raw):
				gone[d.Ticket] = true
			case len(d.Payload) != d.Apart:
				d.Err = record.ErrUnreadable
			}
		}
		return records.Err()
	})
}
