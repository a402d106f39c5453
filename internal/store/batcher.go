package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// maxInFlight lets Redis work on one batch while the next is on its way.
const maxInFlight = 2

// A batcher lets concurrent callers share round trips. No timer is involved: a
// batch is whoever arrived while the calls before it were under way, so a lone
// caller never waits.
type batcher struct {
	mu       sync.Mutex
	inFlight int
	waiting  []*caller
}

type caller struct {
	entries  []entry
	size     int
	deadline time.Time

	done     chan struct{}
	receipts []Receipt
	err      error
}

// notSentError and unansweredError override what a cause says of its own call.
type (
	notSentError    struct{ error }
	unansweredError struct{ error }
)

func (e notSentError) Unwrap() error    { return e.error }
func (e unansweredError) Unwrap() error { return e.error }

// InDoubt reports whether the change that returned err may have been made.
func InDoubt(err error) bool {
	if _, ok := errors.AsType[notSentError](err); ok {
		return false
	}
	_, ok := errors.AsType[unansweredError](err)
	return ok || conn.InDoubt(err)
}

func (q *Queue) submit(ctx context.Context, entries []entry, size int) ([]Receipt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b := &q.batcher
	b.mu.Lock()
	if b.inFlight < maxInFlight {
		b.inFlight++
		b.mu.Unlock()
		receipts, err := q.send(ctx, entries, size)
		if batch := b.next(); batch != nil {
			q.store.background.Go(func() { q.serve(batch) })
		}
		return receipts, err
	}
	c := &caller{entries: entries, size: size, deadline: conn.Deadline(ctx, q.store.Timeout), done: make(chan struct{})}
	b.waiting = append(b.waiting, c)
	b.mu.Unlock()
	return b.await(ctx, c)
}

func (b *batcher) await(ctx context.Context, c *caller) ([]Receipt, error) {
	timer := time.NewTimer(time.Until(c.deadline))
	defer timer.Stop()
	var err error
	select {
	case <-c.done:
		return c.receipts, c.err
	case <-ctx.Done():
		err = ctx.Err()
	case <-timer.C:
		err = context.DeadlineExceeded
	}
	b.mu.Lock()
	i := slices.Index(b.waiting, c)
	if i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	}
	b.mu.Unlock()
	if i >= 0 {
		return nil, rewordedError{"earlier calls still wait for Redis (check that it runs and keeps up): " + err.Error(), err}
	}
	// A batch that ends at this caller's deadline knows more: give it a moment.
	timer.Reset(5 * time.Millisecond)
	select {
	case <-c.done:
		return c.receipts, c.err
	case <-timer.C:
		return nil, unansweredError{err}
	}
}

// next takes the next batch or, when nobody waits, gives up the place in flight.
func (b *batcher) next() []*caller {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, entries, size := 0, 0, 0
	for _, c := range b.waiting {
		if entries, size = entries+len(c.entries), size+c.size; n > 0 && (entries > maxBatch || size > maxBatchBytes) {
			break
		}
		n++
	}
	if n == 0 {
		b.inFlight--
		return nil
	}
	batch := b.waiting[:n:n]
	b.waiting = b.waiting[n:]
	return batch
}

func (q *Queue) serve(batch []*caller) {
	for ; batch != nil; batch = q.batcher.next() {
		entries, size, deadline := make([]entry, 0, len(batch)), 0, time.Time{}
		for _, c := range batch {
			entries, size = append(entries, c.entries...), size+c.size
			if c.deadline.After(deadline) {
				deadline = c.deadline
			}
		}
		ctx, cancel := context.WithDeadline(context.Background(), deadline)
		receipts, err := q.send(ctx, entries, size)
		cancel()
		for _, c := range batch {
			n := len(c.entries)
			c.receipts, c.err, receipts = receipts[:n:n], err, receipts[n:]
			close(c.done)
		}
	}
}
