package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var reconcileScript = load("reconcile")

// A Holding is a ticket in one of a pool's lists.
type Holding struct {
	Interrupt bool
	list      int
}

// Held returns what Redis has in the pool's lists, and how long the queue's
// earliest scheduled job is overdue.
func (m *Member) Held(ctx context.Context) (held map[record.Ticket]Holding, overdue time.Duration, err error) {
	held = map[record.Ticket]Holding{}
	lengths := make([]int, len(m.lengths))
	for next := 0; next < len(lengths); {
		err := m.queue.try(ctx, request{script: reconcileScript, args: []any{m.id, next, len(lengths)}, read: func(r *conn.Reply) {
			next, overdue = int(r.Int()), time.Duration(r.Int())*time.Millisecond
			for r.More() {
				ticket, list := record.Ticket(r.Text()), int(r.Int())
				held[ticket] = Holding{Interrupt: r.Int() == 1, list: list}
				lengths[list]++
			}
		}})
		if err != nil {
			return nil, 0, err
		}
	}
	m.lengths = lengths
	return held, overdue, nil
}

// Update tells d which list it is in, which a failover can change.
func (h Holding) Update(d *Delivery) {
	if d.list != h.list {
		d.list, d.claim = h.list, nil
	}
}

// Stranded returns a Delivery with which to release a ticket whose claim the
// pool never heard of.
func (h Holding) Stranded(t record.Ticket) *Delivery {
	return &Delivery{Ticket: t, ID: t.ID(), list: h.list}
}
