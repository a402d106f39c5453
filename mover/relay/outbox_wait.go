package relay

import (
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
)

// retryQueueAfter is how soon the rows of a queue that has failed are tried again, if that failure
// was quick.
const retryQueueAfter = time.Second

// A backlog is the rows of one listing that are still to be forwarded, and the rows that must wait.
//
// A row waits while its queue fails. If Redis is full or can lose jobs, only schedules and signals
// wait, and if the queue is at its capacity, only schedules. A row also waits behind an earlier waiting
// row that has the same key or group, or that has the tag which the row is to run after. The cancel of
// a tag and the rows that have that tag keep their order too. All other rows go on.
type backlog struct {
	ids      []int64 // the rest of the listing
	more     bool    // the listing did not reach the end of the table
	waiting  map[int64]*waitingRow
	blockers map[uint64]bool // the hashes in has of the waiting rows that come before ids
	failures map[string]queueFailure
	lastErr  error
}

type queueFailure struct {
	stops   []store.Op // or nil for all
	retryAt time.Time
}

// A waitingRow is the part of a row that decides whether it must wait, so that the row need not be
// read again.
type waitingRow struct {
	queue string
	op    store.Op
	// cancelsEarly is set for a cancel until it has been applied once, ahead of its turn. Otherwise
	// its job could start while the cancel waits.
	cancelsEarly bool
	// has and needs are hashes of keys, groups and tags. The row waits behind any earlier waiting
	// row whose has contains one of this row's needs.
	has, needs []uint64
}

var nameSeed = maphash.MakeSeed()

func waitingRowOf(c *store.Change) *waitingRow {
	hash := func(names ...string) uint64 { return maphash.String(nameSeed, fmt.Sprintf("%q", names)) }
	r := &waitingRow{queue: c.Queue, op: c.Op, cancelsEarly: c.Op == store.OpCancel || c.Op == store.OpCancelTag}
	if c.Op == store.OpCancelTag {
		r.has, r.needs = []uint64{hash("cancel", c.Tag)}, []uint64{hash("tag", c.Tag)}
		return r
	}
	r.has = []uint64{hash("job", c.Job.Kind, c.Job.Key)} // in any queue, since a later row may name none
	if c.Job.Group != "" {
		r.has = append(r.has, hash("group", c.Queue, c.Job.Group))
	}
	r.needs = slices.Clip(r.has)
	if c.Job.After != "" {
		r.needs = append(r.needs, hash("tag", c.Job.After))
	}
	for _, tag := range c.Job.Tags {
		r.has, r.needs = append(r.has, hash("tag", tag)), append(r.needs, hash("cancel", tag))
	}
	return r
}

// restart begins a new listing.
func (b *backlog) restart(ids []int64, more bool) {
	b.ids, b.more, b.blockers = ids, more, map[uint64]bool{}
	maps.DeleteFunc(b.waiting, func(id int64, _ *waitingRow) bool {
		_, listed := slices.BinarySearch(ids, id)
		return !listed
	})
	maps.DeleteFunc(b.failures, func(_ string, f queueFailure) bool { return time.Now().After(f.retryAt) })
}

// isClosed reports whether a row's queue would refuse it.
func (b *backlog) isClosed(queue string, op store.Op) bool {
	f, fails := b.failures[queue]
	return fails && (f.stops == nil || slices.Contains(f.stops, op))
}

// mustWait reports whether a row must wait, given the rows before it.
func (b *backlog) mustWait(r *waitingRow) bool {
	return b.isClosed(r.queue, r.op) || slices.ContainsFunc(r.needs, func(need uint64) bool { return b.blockers[need] })
}

// mayCancelEarly reports whether a row that must wait is a cancel that can be applied once now.
func (b *backlog) mayCancelEarly(r *waitingRow) bool {
	return r.cancelsEarly && !b.isClosed(r.queue, r.op)
}

func (b *backlog) wait(id int64, r *waitingRow) {
	b.waiting[id] = r
	for _, name := range r.has {
		b.blockers[name] = true
	}
}

// isStuck reports whether a row is known to be still waiting, so that there is no use in reading it.
func (b *backlog) isStuck(id int64) bool {
	r := b.waiting[id]
	return r != nil && b.mustWait(r) && !b.mayCancelEarly(r)
}

// next returns the ids of the next rows to read.
func (b *backlog) next() (ids []int64) {
	for i := 0; i < len(b.ids) && len(ids) < maxRows; i++ {
		if !b.isStuck(b.ids[i]) {
			ids = append(ids, b.ids[i])
		}
	}
	return ids
}

// passUpTo takes the ids up to and including last off the listing. The waiting rows before last
// then block the later rows that depend on them.
func (b *backlog) passUpTo(last int64) {
	for ; len(b.ids) > 0 && b.ids[0] <= last; b.ids = b.ids[1:] {
		if r := b.waiting[b.ids[0]]; r != nil && b.ids[0] != last {
			b.wait(b.ids[0], r)
		}
	}
}

// fail makes a queue's rows wait. An attempt that took long is not repeated soon, since it delays
// the rows of all other queues.
func (b *backlog) fail(queue string, err error, took time.Duration) {
	failure := queueFailure{retryAt: time.Now().Add(max(retryQueueAfter, 10*took))}
	switch _, hasFailed := b.failures[queue]; {
	case hasFailed:
	case errors.Is(err, store.ErrQueueFull):
		failure.stops = []store.Op{store.OpSchedule}
	case conn.RefusalOf(err) == conn.OutOfMemory || errors.Is(err, conn.ErrForgetful):
		failure.stops = []store.Op{store.OpSchedule, store.OpSignal}
	}
	b.failures[queue] = failure
	b.lastErr = fmt.Errorf("rows for the queue %q wait: %w", queue, err)
}

// stuck returns why rows wait, or nil if none does.
func (b *backlog) stuck() error {
	if len(b.waiting) == 0 {
		return nil
	}
	return b.lastErr
}
