package relay

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
)

const (
	// retryQueueAfter is how soon the rows of a queue that has failed are tried again, if that
	// failure was quick.
	retryQueueAfter = time.Second
	// A listing that takes longer than slowListing is repeated only after restAfterSlow times as
	// long, unless new rows show.
	slowListing   = 5 * time.Millisecond
	restAfterSlow = 20
	// recentIDs is how far below the highest id the check for new rows begins, since ids commit out
	// of order.
	recentIDs = 1000
	// maxListed bounds the rows that a forwarder keeps track of.
	maxListed = 1_000_000
)

// A backlog is the rows that are still to be forwarded, and the rows that must wait. It works
// through one listing at a time: the ids of the table's first rows.
//
// A row waits while its queue fails. If Redis is full or can lose jobs, only schedules and signals
// wait, and if the queue is at its capacity, only schedules. A row also waits behind an earlier
// waiting row that has the same key or group, or that has the tag which the row is to run after.
// The cancel of a tag and the rows that have that tag keep their order too. All other rows go on.
type backlog struct {
	ids       []int64   // the rest of the listing
	more      bool      // the listing did not reach the end of the table
	highest   int64     // the highest id known
	restUntil time.Time // zero, unless the last listing was slow

	waiting  map[int64]*waitingRow
	blockers map[uint64]bool // the blocks of all waiting rows that come before ids
	failures map[string]queueFailure
	lastErr  error
}

type queueFailure struct {
	refuses []store.Op // or nil for all
	retryAt time.Time
}

// A waitingRow is the part of a row that decides whether it must wait, so that the row need not be
// read again.
type waitingRow struct {
	queue string
	op    store.Op
	// needsEarlyCancel is set for a cancel until it has been applied once, ahead of its turn.
	// Otherwise its job could start while the cancel waits.
	needsEarlyCancel bool
	// blocks and blockedBy are hashes of keys, groups and tags. The row waits behind any earlier
	// waiting row whose blocks share a hash with this row's blockedBy.
	blocks, blockedBy []uint64
}

var nameSeed = maphash.MakeSeed()

func waitingRowOf(c *store.Change) *waitingRow {
	hash := func(names ...string) uint64 { return maphash.String(nameSeed, fmt.Sprintf("%q", names)) }
	r := &waitingRow{queue: c.Queue, op: c.Op, needsEarlyCancel: c.Op == store.OpCancel || c.Op == store.OpCancelTag}
	if c.Op == store.OpCancelTag {
		r.blocks, r.blockedBy = []uint64{hash("cancel", c.Tag)}, []uint64{hash("tag", c.Tag)}
		return r
	}
	r.blocks = []uint64{hash("job", c.Job.Kind, c.Job.Key)} // in any queue, since a later row may name none
	if c.Job.Group != "" {
		r.blocks = append(r.blocks, hash("group", c.Queue, c.Job.Group))
	}
	r.blockedBy = slices.Clip(r.blocks)
	if c.Job.After != "" {
		r.blockedBy = append(r.blockedBy, hash("tag", c.Job.After))
	}
	for _, tag := range c.Job.Tags {
		r.blocks, r.blockedBy = append(r.blocks, hash("tag", tag)), append(r.blockedBy, hash("cancel", tag))
	}
	return r
}

// refill begins a new listing. A listing always begins at the start of the table, since ids commit
// out of order. That is slow where many rows wait, or while an old snapshot keeps deleted rows. So
// after a slow listing, refill checks the end of the table first, and lists only if it finds a new
// row there.
func (b *backlog) refill(ctx context.Context, t *outboxTable, conn *sql.Conn) error {
	b.more = false
	if time.Now().Before(b.restUntil) {
		if b.highest == 0 {
			return nil
		}
		recent, err := t.ids(ctx, conn, b.highest-recentIDs, 2*recentIDs)
		if err != nil || !slices.ContainsFunc(recent, func(id int64) bool { return b.waiting[id] == nil }) {
			return err
		}
	}
	limit := maxRows
	if !b.restUntil.IsZero() {
		limit *= restAfterSlow
	}
	limit = min(limit+2*len(b.waiting), maxListed)

	began := time.Now()
	ids, err := t.ids(ctx, conn, math.MinInt64+1, limit)
	if err != nil {
		return err
	}
	took, reachedEnd := time.Since(began), len(ids) < limit
	if len(ids) > 0 {
		b.highest = ids[len(ids)-1]
	} else if took > slowListing {
		var last sql.NullInt64
		if err := conn.QueryRowContext(ctx, t.toPrimary+t.lastID, t.name).Scan(&last); err != nil {
			return err
		} else if last.Valid {
			b.highest = last.Int64
		}
	}
	switch {
	case took <= slowListing:
		b.restUntil = time.Time{}
	case reachedEnd:
		b.restUntil = time.Now().Add(restAfterSlow * took)
	default:
		b.restUntil = time.Now() // the next rows are listed at once
	}
	b.restart(ids, !reachedEnd && len(b.waiting) < maxListed)
	return nil
}

// restart takes a new listing. It forgets the waiting rows that have left the table, and the
// failures of queues that are to be tried again.
func (b *backlog) restart(ids []int64, more bool) {
	b.ids, b.more, b.blockers = ids, more, map[uint64]bool{}
	maps.DeleteFunc(b.waiting, func(id int64, _ *waitingRow) bool {
		_, listed := slices.BinarySearch(ids, id)
		return !listed
	})
	maps.DeleteFunc(b.failures, func(_ string, f queueFailure) bool { return time.Now().After(f.retryAt) })
}

// queueRefuses reports whether a queue has lately failed in a way that stops rows with op.
func (b *backlog) queueRefuses(queue string, op store.Op) bool {
	f, fails := b.failures[queue]
	return fails && (f.refuses == nil || slices.Contains(f.refuses, op))
}

// mustWait reports whether a row must wait, given the rows before it.
func (b *backlog) mustWait(r *waitingRow) bool {
	return b.queueRefuses(r.queue, r.op) || slices.ContainsFunc(r.blockedBy, func(hash uint64) bool { return b.blockers[hash] })
}

// mayCancelEarly reports whether a row that must wait is a cancel that can be applied once now.
func (b *backlog) mayCancelEarly(r *waitingRow) bool {
	return r.needsEarlyCancel && !b.queueRefuses(r.queue, r.op)
}

func (b *backlog) addWaiting(id int64, r *waitingRow) {
	b.waiting[id] = r
	for _, hash := range r.blocks {
		b.blockers[hash] = true
	}
}

// next returns the ids of the next rows to read. It leaves out the rows that are known to be still
// waiting.
func (b *backlog) next() (ids []int64) {
	for i := 0; i < len(b.ids) && len(ids) < maxRows; i++ {
		if r := b.waiting[b.ids[i]]; r == nil || !b.mustWait(r) || b.mayCancelEarly(r) {
			ids = append(ids, b.ids[i])
		}
	}
	return ids
}

// advanceTo takes the ids up to and including last off the listing. The waiting rows before last
// then block the later rows that depend on them.
func (b *backlog) advanceTo(last int64) {
	for ; len(b.ids) > 0 && b.ids[0] <= last; b.ids = b.ids[1:] {
		if r := b.waiting[b.ids[0]]; r != nil && b.ids[0] != last {
			b.addWaiting(b.ids[0], r)
		}
	}
}

// fail makes a queue's rows wait. An attempt that took long is not repeated soon, since it delays
// the rows of all other queues.
func (b *backlog) fail(queue string, err error, took time.Duration) {
	failure := queueFailure{retryAt: time.Now().Add(max(retryQueueAfter, 10*took))}
	switch _, hasFailed := b.failures[queue]; {
	case hasFailed: // it has failed even for an op that it still took
	case errors.Is(err, store.ErrQueueFull):
		failure.refuses = []store.Op{store.OpSchedule}
	case conn.RefusalOf(err) == conn.OutOfMemory || errors.Is(err, conn.ErrForgetful):
		failure.refuses = []store.Op{store.OpSchedule, store.OpSignal}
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
