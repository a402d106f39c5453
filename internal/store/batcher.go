package store

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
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

	// These two are guarded by the batcher's mutex.
	left        bool
	stopRepeats context.CancelFunc // of its batch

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
	c := &caller{entries: entries, size: size, deadline: wait.Deadline(ctx, q.store.Timeout), done: make(chan struct{})}
	b.waiting = append(b.waiting, c)
	b.mu.Unlock()
	return b.await(ctx, c)
}

var timers = sync.Pool{New: func() any { return time.NewTimer(time.Hour) }}

func (b *batcher) await(ctx context.Context, c *caller) ([]Receipt, error) {
	timer, _ := timers.Get().(*time.Timer)
	timer.Reset(time.Until(c.deadline))
	defer timers.Put(timer)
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
		b.leave(c)
		return nil, unansweredError{err}
	}
}

// leave keeps c's jobs from being sent again. Its caller may go on to cancel or
// replace them, and a later repeat would undo that.
func (b *batcher) leave(c *caller) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.left = true; c.stopRepeats != nil {
		c.stopRepeats()
	}
}

// remaining returns the callers that have not left. The next to leave calls stopRepeats.
func (b *batcher) remaining(batch []*caller, stopRepeats context.CancelFunc) []*caller {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range batch {
		c.stopRepeats = stopRepeats
	}
	return slices.DeleteFunc(batch, func(c *caller) bool { return c.left })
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
		q.sendShared(batch)
		runtime.Gosched() // lets the callers just answered come back in time for the next batch
	}
}

// sendShared sends a batch and answers its callers. When one leaves, the attempt
// under way is heard out, and the repeats go on without that caller's jobs.
func (q *Queue) sendShared(batch []*caller) {
	for inDoubt := false; ; {
		ctx, stopRepeats := context.WithCancel(context.Background())
		if batch = q.batcher.remaining(batch, stopRepeats); len(batch) == 0 {
			stopRepeats()
			return
		}
		entries, size, deadline := merge(batch)
		bounded, cancel := context.WithDeadline(ctx, deadline)
		receipts, err := q.send(bounded, entries, size)
		again := err != nil && ctx.Err() != nil && time.Now().Before(deadline)
		cancel()
		stopRepeats()

		inDoubt = inDoubt || InDoubt(err)
		if !again {
			if err != nil && inDoubt {
				err = unansweredError{err}
			}
			for _, c := range batch {
				n := len(c.entries)
				c.receipts, c.err, receipts = receipts[:n:n], err, receipts[n:]
				close(c.done)
			}
			return
		}
		for _, c := range batch {
			for i := range c.entries {
				c.entries[i].ticket = record.Repeated(entries[i].ticket)
			}
			entries = entries[len(c.entries):]
		}
	}
}

// merge returns the entries of a batch, their size and the latest deadline.
func merge(batch []*caller) (entries []entry, size int, deadline time.Time) {
	entries = make([]entry, 0, len(batch))
	for _, c := range batch {
		entries, size = append(entries, c.entries...), size+c.size
		if c.deadline.After(deadline) {
			deadline = c.deadline
		}
	}
	return entries, size, deadline
}
