package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

var reconcileScript = load[reconcileArgs, reconcileReply]("reconcile")

type reconcileArgs struct {
	Pool             string
	FirstList, Lists int
}

type reconcileReply struct {
	NextList int   // the first that was not read
	Overdue  int64 // ms that the earliest scheduled job or tick is overdue
	Held     []heldRow
}

type heldRow struct {
	Ticket    record.Ticket
	List      int
	Interrupt bool
}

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
		reply, err := try(ctx, m.queue, reconcileScript, &reconcileArgs{Pool: m.id, FirstList: next, Lists: len(lengths)})
		if err != nil {
			return nil, 0, err
		}
		next, overdue = reply.NextList, time.Duration(reply.Overdue)*time.Millisecond
		for _, row := range reply.Held {
			held[row.Ticket] = Holding{Interrupt: row.Interrupt, list: row.List}
			lengths[row.List]++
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
