package pool

import (
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool/internal/run"
)

// grace is how long a handler gets to return once its context has ended.
const grace = time.Second

// serve is a worker goroutine.
func (f *feeder) serve() {
	var (
		current  *heldJob
		replaced bool
	)
	done := func(e run.Ending) {
		if e.Abandoned {
			replaced = true // by the worker that abandon started
			f.returned(current)
			return
		}
		if job := current.Job; job.Apart > 0 {
			job.Payload = nil // or it would stay in memory for as long as any job of its claim runs
		}
		f.done <- current
		if last := current.claim.executing.Add(-1) == 0; last || !f.lastOnly.Load() {
			wait.Signal(f.someDone)
		}
		if e.Exited {
			go f.serve()
		}
	}
	for current = range f.work {
		current.Execute(done)
		if replaced {
			return
		}
	}
	f.workers.Done()
}

// running returns the jobs whose handler has not been seen to return.
func (f *feeder) running() []*heldJob {
	all := slices.Clone(f.lost)
	for _, h := range f.held {
		if !h.finished {
			all = append(all, h)
		}
	}
	return all
}

// abandonOverdue gives up on handlers that have outlived their timeout.
func (f *feeder) abandonOverdue(now time.Time) {
	if f.active == 0 || now.Before(f.inspectAt) {
		return
	}
	f.inspectAt = now.Add(inspectEvery)
	for _, h := range f.running() {
		if now.Sub(h.Deadline()) > grace && f.abandon(h) {
			f.ended(h)
		}
	}
}

// abandon takes a job from its worker, unless the handler has just returned. Go
// cannot end a goroutine, so that one runs on, and a new worker takes its place.
func (f *feeder) abandon(h *heldJob) bool {
	f.health.mu.Lock()
	defer f.health.mu.Unlock()
	if !h.Abandon() {
		return false
	}
	go f.serve()
	f.countAbandoned(jobs.EventAbandoned, h, +1)
	return true
}

// returned is called by the goroutine of an abandoned handler, when that returns after all.
func (f *feeder) returned(h *heldJob) {
	f.health.mu.Lock()
	defer f.health.mu.Unlock()
	f.countAbandoned(jobs.EventReturned, h, -1)
}

// health counts a pool's abandoned handlers. It is unhealthy while they are as
// many as its workers.
type health struct {
	mu               sync.Mutex
	abandoned, limit int
}

func (f *feeder) countAbandoned(what jobs.EventType, job *heldJob, change int) {
	h := &f.health
	was := h.abandoned >= h.limit
	h.abandoned += change
	f.report(jobs.Event{Type: what, Ref: f.runs.Ref(job.Job.ID), Due: job.Job.Due, Attempt: job.Job.Attempts + 1, Worker: f.id, Count: h.abandoned})
	switch is := h.abandoned >= h.limit; {
	case is && !was:
		f.report(jobs.Event{Type: jobs.EventUnhealthy, Worker: f.id, Count: h.abandoned})
	case was && !is:
		f.report(jobs.Event{Type: jobs.EventHealthy, Worker: f.id, Count: h.abandoned})
	}
}
