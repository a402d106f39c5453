package store

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// maxInFlight lets Redis work on one batch while the next is on its way.
const maxInFlight = 2

// A batcher lets concurrent callers share round trips. No timer is involved: a batch consists of
// the callers that arrived while earlier calls were under way, so a lone caller never waits.
type batcher[Item, Result any] struct {
	store *Store
	// send makes one call, and returns a result for each item. After a failure it may be given some
	// of the items again, so it notes in the items what a repeat needs to know.
	send func(context.Context, []Item) ([]Result, error)

	// abandoned counts the attempts under way that carry the items of a caller who has given up.
	abandoned atomic.Int32

	mu       sync.Mutex
	inFlight int
	waiting  []*caller[Item, Result]
}

// A caller is a call of submit that waits for its batch.
type caller[Item, Result any] struct {
	items    []Item
	size     int
	deadline time.Time

	// These two are guarded by the batcher's mutex.
	gaveUp  bool
	attempt *batchAttempt // the one under way that carries its items, or nil

	done    chan struct{}
	results []Result
	err     error
}

// A batchAttempt is one call of send for a batch.
type batchAttempt struct {
	stopRepeats context.CancelFunc
	isAbandoned bool
}

// submit sends items of the given total size, and returns a result for each.
func (b *batcher[Item, Result]) submit(ctx context.Context, items []Item, size int) ([]Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b.mu.Lock()
	if b.inFlight < maxInFlight {
		b.inFlight++
		b.mu.Unlock()
		results, err := b.send(ctx, items)
		if batch := b.next(); batch != nil && !b.store.background.Go(func() { b.serve(batch) }) {
			b.serve(batch) // the store is closed, so the batch's callers get an error at once
		}
		return results, err
	}
	c := &caller[Item, Result]{items: items, size: size, deadline: wait.Deadline(ctx, b.store.Timeout), done: make(chan struct{})}
	b.waiting = append(b.waiting, c)
	b.mu.Unlock()
	return b.await(ctx, c)
}

var timers = sync.Pool{New: func() any { return time.NewTimer(time.Hour) }}

func (b *batcher[Item, Result]) await(ctx context.Context, c *caller[Item, Result]) ([]Result, error) {
	timer, _ := timers.Get().(*time.Timer)
	timer.Reset(time.Until(c.deadline))
	defer timers.Put(timer)
	defer timer.Stop()
	var err error
	select {
	case <-c.done:
		return c.results, c.err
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
	// A batch that ends at this caller's deadline has a more precise error, so wait a moment for
	// it.
	timer.Reset(5 * time.Millisecond)
	select {
	case <-c.done:
		return c.results, c.err
	case <-timer.C:
		b.giveUp(c)
		return nil, unansweredError{err}
	}
}

// giveUp keeps c's items from being sent again. Its caller may go on to change
// those jobs, and a later repeat would undo that.
func (b *batcher[Item, Result]) giveUp(c *caller[Item, Result]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c.gaveUp = true
	if a := c.attempt; a != nil && !a.isAbandoned {
		a.isAbandoned = true
		b.abandoned.Add(1)
		a.stopRepeats()
	}
}

// begin returns the callers that have not given up, whose items the attempt is to carry.
func (b *batcher[Item, Result]) begin(a *batchAttempt, batch []*caller[Item, Result]) []*caller[Item, Result] {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range batch {
		c.attempt = a
	}
	return slices.DeleteFunc(batch, func(c *caller[Item, Result]) bool { return c.gaveUp })
}

func (b *batcher[Item, Result]) end(a *batchAttempt, batch []*caller[Item, Result]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range batch {
		c.attempt = nil
	}
	if a.isAbandoned {
		b.abandoned.Add(-1)
	}
}

// next takes the next batch or, when nobody waits, frees its in-flight slot.
func (b *batcher[Item, Result]) next() []*caller[Item, Result] {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, items, size := 0, 0, 0
	for _, c := range b.waiting {
		items, size = items+len(c.items), size+c.size
		if n > 0 && (items > maxBatch || size > maxBatchBytes) {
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

func (b *batcher[Item, Result]) serve(batch []*caller[Item, Result]) {
	for ; batch != nil; batch = b.next() {
		b.sendShared(batch)
		runtime.Gosched() // lets the callers just answered come back in time for the next batch
	}
}

// sendShared sends a batch and answers its callers. When a caller gives up, the script under way
// runs to its end, and later attempts omit that caller's items.
func (b *batcher[Item, Result]) sendShared(batch []*caller[Item, Result]) {
	for inDoubt := false; ; {
		ctx, stopRepeats := context.WithCancel(context.Background())
		attempt := &batchAttempt{stopRepeats: stopRepeats}
		batch = b.begin(attempt, batch)
		if len(batch) == 0 {
			stopRepeats()
			return
		}
		items, deadline := merge(batch)
		bounded, cancel := context.WithDeadline(ctx, deadline)
		results, err := b.send(bounded, items)
		b.end(attempt, batch)
		again := err != nil && ctx.Err() != nil && time.Now().Before(deadline)
		cancel()
		stopRepeats()

		inDoubt = inDoubt || InDoubt(err)
		if !again {
			if err != nil && inDoubt {
				err = unansweredError{err}
			}
			for _, c := range batch {
				c.err = err
				if err == nil {
					n := len(c.items)
					c.results, results = results[:n:n], results[n:]
				}
				close(c.done)
			}
			return
		}
		for _, c := range batch {
			items = items[copy(c.items, items):]
		}
	}
}

// merge returns the items of a batch, and the latest deadline.
func merge[Item, Result any](batch []*caller[Item, Result]) (items []Item, deadline time.Time) {
	items = make([]Item, 0, len(batch))
	for _, c := range batch {
		items = append(items, c.items...)
		if c.deadline.After(deadline) {
			deadline = c.deadline
		}
	}
	return items, deadline
}
