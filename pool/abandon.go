package pool

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// grace is how long a handler gets to return once its context has ended.
const grace = time.Second

var errAbandoned = errors.New("the handler ignored its context and was abandoned")

// running returns the runs whose handler has not been seen to return.
func (f *feeder) running() []*run {
	runs := slices.Clone(f.lost)
	for _, r := range f.held {
		if !r.finished {
			runs = append(runs, r)
		}
	}
	return runs
}

// abandonOverdue gives up on handlers that have outlived their timeout. Go
// cannot end a goroutine, so each runs on, and a new worker takes its place.
func (f *feeder) abandonOverdue(now time.Time) {
	if f.active == 0 || now.Before(f.inspectAt) {
		return
	}
	f.inspectAt = now.Add(inspectEvery)
	for _, r := range f.running() {
		if now.Sub(r.ctx.deadline) > grace && f.abandon(r) {
			r.judge(errAbandoned, r.clock.redis, f.store.Limits)
			f.ended(r)
		}
	}
}

// abandon takes a run from its worker, unless the handler has just returned.
func (f *feeder) abandon(r *run) bool {
	f.health.mu.Lock()
	defer f.health.mu.Unlock()
	if !r.taken.CompareAndSwap(false, true) {
		return false
	}
	go f.serve()
	f.countAbandoned(jobs.EventAbandoned, r, +1)
	return true
}

// returned is called by the goroutine of an abandoned handler, when that returns after all.
func (f *feeder) returned(r *run) {
	f.health.mu.Lock()
	defer f.health.mu.Unlock()
	f.countAbandoned(jobs.EventReturned, r, -1)
}

// health counts a pool's abandoned handlers. It is unhealthy while they are as
// many as its workers.
type health struct {
	mu               sync.Mutex
	abandoned, limit int
}

func (f *feeder) countAbandoned(what jobs.EventType, r *run, change int) {
	h := &f.health
	was := h.abandoned >= h.limit
	h.abandoned += change
	f.report(jobs.Event{Type: what, Ref: f.ref(r.job.ID), Due: r.job.Due, Attempt: r.job.Attempts + 1, Worker: f.id, Count: h.abandoned})
	switch is := h.abandoned >= h.limit; {
	case is && !was:
		f.report(jobs.Event{Type: jobs.EventUnhealthy, Worker: f.id, Count: h.abandoned})
	case was && !is:
		f.report(jobs.Event{Type: jobs.EventHealthy, Worker: f.id, Count: h.abandoned})
	}
}
