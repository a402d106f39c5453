// Package budget shares a number of workers among a pool's queues.
//
// Each busy queue is first given its share by weight, rounded down. The remaining workers go to the
// queue that has had the least worker time for its weight. So the weights apply even when there are
// fewer workers than queues. A job is never taken from its worker: a queue that is below its share
// gets the next free worker.
//
// A queue claims through one feeder or, if it has parts, through one for each part. A queue's
// feeders take turns.
package budget

import (
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// A Budget is the workers of a pool.
type Budget struct {
	mu          sync.Mutex
	total, free int
	busy        []*Queue // in the order in which they became busy
}

// New returns a budget of total workers.
func New(total int) *Budget { return &Budget{total: total, free: total} }

// A Queue is one queue's use of a Budget.
type Queue struct {
	budget        *Budget
	weight, limit int

	busy    []*Share // the next to get workers first
	workers int      // the inUse and spare of all its shares
	used    float64  // the worker-seconds that the queue has had, divided by its weight
	counted time.Time
}

// AddQueue adds a queue that gets up to limit workers.
func (b *Budget) AddQueue(weight, limit int) *Queue {
	return &Queue{budget: b, weight: weight, limit: limit}
}

// A Share is the workers of one feeder.
type Share struct {
	queue *Queue
	given chan<- struct{}

	inUse  int // workers that run its jobs, or wait for its claim
	spare  int // workers given to the feeder, and not yet taken
	wants  int // the most spare workers that the feeder can use
	isBusy bool
}

// Join returns a new share for one of the queue's feeders. given is signalled when it gets a worker.
func (q *Queue) Join(given chan<- struct{}) *Share { return &Share{queue: q, given: given} }

// A Demand is what a feeder has and needs.
type Demand struct {
	// InUse is how many workers the feeder is using. Since the last Update it may have risen only by
	// what Take returned.
	InUse int
	// Wants is how many more jobs it would claim now.
	Wants int
	// Busy says that jobs may be waiting, even if the feeder has no room for them.
	Busy bool
}

// Update gives back the workers that the feeder no longer needs, and returns how many it may take.
func (s *Share) Update(d Demand, now time.Time) int {
	q, b := s.queue, s.queue.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	q.updateUsed(now)
	spare := min(s.spare, d.Wants)
	freed := s.inUse - d.InUse + s.spare - spare
	b.free, q.workers = b.free+freed, q.workers-freed
	s.inUse, s.spare, s.wants = d.InUse, spare, d.Wants
	s.setBusy(d.Busy || d.Wants > 0, now)
	b.distribute(s, now)
	return s.spare
}

// Take puts up to n of the share's spare workers to use, and returns how many it took. That ends the
// share's turn.
func (s *Share) Take(n int) int {
	q := s.queue
	q.budget.mu.Lock()
	defer q.budget.mu.Unlock()
	n = min(n, s.spare)
	s.inUse, s.spare, s.wants = s.inUse+n, s.spare-n, s.wants-n
	if n > 0 && s.isBusy {
		q.busy = append(without(q.busy, s), s)
	}
	return n
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}

// updateUsed adds the worker time since the last update to q.used.
func (q *Queue) updateUsed(now time.Time) {
	if now.After(q.counted) {
		q.used += float64(q.workers) * now.Sub(q.counted).Seconds() / float64(q.weight)
		q.counted = now
	}
}

// setBusy records whether a share is busy. A queue is busy while any of its shares is.
func (s *Share) setBusy(busy bool, now time.Time) {
	if busy == s.isBusy {
		return
	}
	q, b := s.queue, s.queue.budget
	if s.isBusy = busy; !busy {
		if q.busy = without(q.busy, s); len(q.busy) == 0 {
			b.busy = without(b.busy, q)
		}
	} else if q.busy = append(q.busy, s); len(q.busy) == 1 {
		b.addBusy(q, now)
	}
}

// addBusy adds a queue that has become busy. The queue starts with the same used time as the busy
// queue that has used the most. So it gets no credit for the time that it was idle, no debt for
// workers that nobody else wanted, and none of the credit of a queue that is limited by its own
// concurrency.
func (b *Budget) addBusy(q *Queue, now time.Time) {
	for i, other := range b.busy {
		other.updateUsed(now)
		if i == 0 || other.used > q.used {
			q.used = other.used
		}
	}
	b.busy = append(b.busy, q)
}

// distribute gives out the free workers. The caller's share needs no signal.
func (b *Budget) distribute(caller *Share, now time.Time) {
	if b.free == 0 {
		return
	}
	weights := 0
	for _, q := range b.busy {
		q.updateUsed(now)
		weights += q.weight
	}
	for b.free > 0 {
		q := b.nextQueue(weights)
		if q == nil {
			return
		}
		next := q.nextShare()
		next.spare, q.workers, b.free = next.spare+1, q.workers+1, b.free-1
		if next != caller {
			wait.Signal(next.given)
		}
	}
}

// nextShare returns the share that is to get the queue's next worker, or nil if the queue takes none.
func (q *Queue) nextShare() *Share {
	i := slices.IndexFunc(q.busy, func(s *Share) bool { return s.spare < s.wants })
	if i < 0 || q.workers >= q.limit {
		return nil
	}
	return q.busy[i]
}

// nextQueue returns the queue that gets the next worker, or nil if none wants one.
func (b *Budget) nextQueue(weights int) (best *Queue) {
	// filled is the fraction of its share that a queue would have with one more worker. Up to 1, the
	// queue is entitled to that worker.
	filled := func(q *Queue) float64 {
		return float64(q.workers+1) * float64(weights) / (float64(b.total) * float64(q.weight))
	}
	for _, q := range b.busy {
		switch {
		case q.nextShare() == nil:
		case best == nil:
			best = q
		case min(filled(q), filled(best)) <= 1:
			if filled(q) < filled(best) {
				best = q
			}
		case q.used < best.used:
			best = q
		}
	}
	return best
}
