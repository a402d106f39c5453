package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

// Go cannot end a goroutine. So a handler that outlasts its timeout keeps its job until it returns,
// and the job never runs beside itself. Only its worker is replaced, so that other jobs go on.

// grace is how long a handler gets to return once its context has ended.
const grace = time.Second

// overruns are the handlers of one queue that have been left to run without a worker.
type overruns struct {
	running   []*claimedJob // the oldest first
	inspectAt time.Time     // when next to look for more

	mu       sync.Mutex
	returned []*claimedJob // those of running whose handler has returned
}

// inspectHandlers replaces the workers of handlers that have outlasted their timeout, and notices
// those that are a whole timeout over.
func (f *feeder) inspectHandlers(now time.Time) {
	o := &f.overruns
	if f.workers.busy+len(o.running) == 0 || now.Before(o.inspectAt) {
		return
	}
	o.inspectAt = now.Add(inspectEvery)
	for _, h := range f.claimed.running() {
		if now.Sub(h.Deadline()) > grace {
			f.replaceWorker(h)
		}
	}
	for _, h := range o.running {
		if !h.isStuck && now.Sub(h.Deadline()) > h.Timeout() {
			h.isStuck = true
			f.countStuck(h, +1)
		}
	}
}

// replaceWorker starts a worker in place of the one that runs h, unless that one has just finished
// or has been replaced before.
func (f *feeder) replaceWorker(h *claimedJob) {
	if h.leftItsWorker.Swap(true) {
		return
	}
	go f.workers.serve()
	h.claim.inHandlers.Add(-1)
	f.freeWorker(h)
	f.overruns.running = append(f.overruns.running, h)
	f.countOverruns(jobs.EventAbandoned, h, +1)
}

// returnedLate is called on a replaced worker's goroutine, when its handler has returned.
func (f *feeder) returnedLate(h *claimedJob) {
	f.overruns.mu.Lock()
	defer f.overruns.mu.Unlock()
	f.overruns.returned = append(f.overruns.returned, h)
	wait.Signal(f.workers.someDone)
}

// collectOverruns takes the jobs whose handlers have returned late.
func (f *feeder) collectOverruns() {
	o := &f.overruns
	if len(o.running) == 0 {
		return
	}
	o.mu.Lock()
	returned := o.returned
	o.returned = nil
	o.mu.Unlock()
	for _, h := range returned {
		o.running = slices.DeleteFunc(o.running, func(other *claimedJob) bool { return other == h })
		f.countOverruns(jobs.EventReturned, h, -1)
		if h.isStuck {
			f.countStuck(h, -1)
		}
		f.handlerReturned(h)
	}
}

// health counts the overruns of all a pool's queues. The pool is unhealthy while any is stuck: a
// whole timeout over.
type health struct {
	mu              sync.Mutex // also keeps the events in the order of their counts
	overruns, stuck int
}

// overrunsNamed is how many of a queue's overruns the pool names to the doctor.
const overrunsNamed = 5

func (f *feeder) countOverruns(what jobs.EventType, job *claimedJob, change int) {
	var named []store.Overrun
	for _, h := range f.overruns.running[:min(len(f.overruns.running), overrunsNamed)] {
		named = append(named, store.Overrun{Kind: h.Job.Kind, Key: h.Job.Key, Started: h.Claimed().UTC(), Timeout: h.Timeout().Seconds()})
	}
	f.member.NameOverruns(named)
	f.calls.renewAt = time.Now() // which tells Redis

	f.health.mu.Lock()
	defer f.health.mu.Unlock()
	f.health.overruns += change
	f.report(jobs.Event{Type: what, Ref: f.env.Ref(job.Job.ID), Due: job.Job.Due, Attempt: job.Job.Attempts + 1, Worker: f.id, Count: f.health.overruns})
}

func (f *feeder) countStuck(job *claimedJob, change int) {
	h := &f.health
	h.mu.Lock()
	defer h.mu.Unlock()
	switch h.stuck += change; {
	case h.stuck == 0:
		f.report(jobs.Event{Type: jobs.EventHealthy, Worker: f.id, Count: h.overruns})
	case h.stuck == 1 && change > 0:
		f.report(jobs.Event{Type: jobs.EventUnhealthy, Ref: f.env.Ref(job.Job.ID), Worker: f.id, Count: h.overruns})
	}
}

// outlast keeps the lease after the pool has stopped, for the jobs whose handlers still run. It
// returns once they have ended or the client is closed. If the process ends first, the jobs are
// recovered.
func (f *feeder) outlast(ctx context.Context) {
	for len(f.claimed.byTicket) > 0 {
		wait.Sleep(ctx, f.calls.renewEvery, f.workers.someDone)
		f.collectOverruns()
		f.calls.renewAt = time.Now()
		if errors.Is(f.exchange(ctx), conn.ErrClosed) {
			return
		}
	}
	_ = f.member.Leave(ctx) // or else the mover removes the pool
}
