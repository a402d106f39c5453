// Package budget shares a number of workers among a pool's queues.
//
// Each busy queue is first given its part by weight, rounded down. The remaining workers go to the
// queue that has had the least worker time for its weight. So the weights apply even when there are
// fewer workers than queues. A job is never taken from its worker: a queue that is below its part
// gets the next free worker.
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
	busy        []*Share // in the order in which they became busy
}

// New returns a budget of total workers.
func New(total int) *Budget { return &Budget{total: total, free: total} }

// A Share is one queue's part of a Budget.
type Share struct {
	budget *Budget
	weight int
	given  chan<- struct{}

	inUse   int // workers that run its jobs, or wait for its claim
	spare   int // workers given to the queue, and not yet taken
	wants   int // the most spare workers that the queue can use
	isBusy  bool
	used    float64 // the workers' seconds that it has had, divided by its weight
	counted time.Time
}

// Join returns a new share for a queue. given is signalled when the share gets a worker.
func (b *Budget) Join(weight int, given chan<- struct{}) *Share {
	return &Share{budget: b, weight: weight, given: given}
}

// A Demand is what a queue has and needs.
type Demand struct {
	// InUse is how many workers the queue is using. Since the last Update it may have risen only by
	// what Take returned.
	InUse int
	// Wants is how many more jobs it would claim now.
	Wants int
	// Busy says that the queue may have jobs waiting, even if it has no room for them.
	Busy bool
}

// Update gives back the workers that the queue no longer needs, and returns how many it may take.
func (s *Share) Update(d Demand, now time.Time) int {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	s.count(now)
	spare := min(s.spare, d.Wants)
	b.free += s.inUse - d.InUse + s.spare - spare
	s.inUse, s.spare, s.wants = d.InUse, spare, d.Wants
	b.setBusy(s, d.Busy || d.Wants > 0, now)
	b.deal(s, now)
	return s.spare
}

// Take puts up to n of the share's spare workers to use, and returns how many it took.
func (s *Share) Take(n int) int {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	n = min(n, s.spare)
	s.inUse, s.spare, s.wants = s.inUse+n, s.spare-n, s.wants-n
	return n
}

func (s *Share) workers() int { return s.inUse + s.spare }

func (s *Share) count(now time.Time) {
	if now.After(s.counted) {
		s.used += float64(s.workers()) * now.Sub(s.counted).Seconds() / float64(s.weight)
		s.counted = now
	}
}

// setBusy records whether a queue is busy. A queue that becomes busy starts with the same used time
// as the busy queue that has used the most. So it gets no credit for the time that it was idle, no
// debt for workers that nobody else wanted, and none of the credit of a queue that is limited by
// its own concurrency.
func (b *Budget) setBusy(s *Share, busy bool, now time.Time) {
	if busy == s.isBusy {
		return
	}
	s.isBusy = busy
	if !busy {
		b.busy = slices.DeleteFunc(b.busy, func(other *Share) bool { return other == s })
		return
	}
	for i, other := range b.busy {
		other.count(now)
		if i == 0 || other.used > s.used {
			s.used = other.used
		}
	}
	b.busy = append(b.busy, s)
}

// deal gives out the free workers. The caller's share needs no signal.
func (b *Budget) deal(caller *Share, now time.Time) {
	if b.free == 0 {
		return
	}
	weights := 0
	for _, s := range b.busy {
		s.count(now)
		weights += s.weight
	}
	for b.free > 0 {
		next := b.neediest(weights)
		if next == nil {
			return
		}
		next.spare, b.free = next.spare+1, b.free-1
		if next != caller {
			wait.Signal(next.given)
		}
	}
}

// neediest returns the share that gets the next worker, or nil if none wants one.
func (b *Budget) neediest(weights int) (best *Share) {
	// filled is the fraction of its part that a share would have with one more worker. Up to 1, the
	// share is entitled to that worker.
	filled := func(s *Share) float64 {
		return float64(s.workers()+1) * float64(weights) / (float64(b.total) * float64(s.weight))
	}
	for _, s := range b.busy {
		switch {
		case s.spare >= s.wants:
		case best == nil:
			best = s
		case min(filled(s), filled(best)) <= 1:
			if filled(s) < filled(best) {
				best = s
			}
		case s.used < best.used:
			best = s
		}
	}
	return best
}
