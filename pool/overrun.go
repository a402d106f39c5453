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

// Go cannot end a goroutine from outside. So a handler that runs past its timeout, called an
// overrun, keeps its job until it returns, and the job never runs twice at once. The pool only
// replaces its worker, so that other jobs go on.

// cancelGrace is how long a handler gets to return once its context has ended.
const cancelGrace = time.Second

// overruns are the handlers of one queue that are still running after their worker was replaced.
type overruns struct {
	running   []*claimedJob // the oldest first
	inspectAt time.Time     // when next to look for more

	mu       sync.Mutex
	returned []*claimedJob // the jobs in running whose handler has returned
}

// inspectHandlers replaces the workers of handlers that have run past their timeout, and marks a
// handler as hung once it has run for twice its timeout.
func (f *feeder) inspectHandlers(now time.Time) {
	o := &f.overruns
	if f.workers.busy+len(o.running) == 0 || now.Before(o.inspectAt) {
		return
	}
	o.inspectAt = now.Add(inspectEvery)
	for _, j := range f.claimed.running() {
		if now.Sub(j.Deadline()) > cancelGrace {
			f.replaceWorker(j)
		}
	}
	for _, j := range o.running {
		if !j.isHung && now.Sub(j.Deadline()) > j.Timeout() {
			j.isHung = true
			f.countHung(j, +1)
		}
	}
}

// replaceWorker starts a worker in place of the worker that runs j, unless that worker has just
// finished or has already been replaced.
func (f *feeder) replaceWorker(j *claimedJob) {
	if j.leftItsWorker.Swap(true) {
		return
	}
	go f.workers.serve()
	j.claim.inHandlers.Add(-1)
	f.releaseWorker(j)
	f.overruns.running = append(f.overruns.running, j)
	f.countOverruns(jobs.EventAbandoned, j, +1)
}

// returnedLate is called on a replaced worker's goroutine, when its handler has returned.
func (f *feeder) returnedLate(j *claimedJob) {
	f.overruns.mu.Lock()
	defer f.overruns.mu.Unlock()
	f.overruns.returned = append(f.overruns.returned, j)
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
	for _, j := range returned {
		o.running = slices.DeleteFunc(o.running, func(other *claimedJob) bool { return other == j })
		f.countOverruns(jobs.EventReturned, j, -1)
		if j.isHung {
			f.countHung(j, -1)
		}
		f.handlerReturned(j)
	}
}

// health counts the overruns of all a pool's queues. The pool is unhealthy while any handler is hung.
type health struct {
	mu             sync.Mutex // also keeps the events in the order of their counts
	overruns, hung int
}

// maxNamedOverruns is how many of a queue's overruns the pool lists in Redis, for `dueq doctor`.
const maxNamedOverruns = 5

func (f *feeder) countOverruns(what jobs.EventType, job *claimedJob, change int) {
	var named []store.Overrun
	for _, j := range f.overruns.running[:min(len(f.overruns.running), maxNamedOverruns)] {
		named = append(named, store.Overrun{Kind: j.Job.Kind, Key: j.Job.Key, Started: j.Claimed().UTC(), Timeout: j.Timeout().Seconds()})
	}
	f.member.NameOverruns(named)
	f.calls.renewAt = time.Now() // the renewal carries the list to Redis

	f.health.mu.Lock()
	defer f.health.mu.Unlock()
	f.health.overruns += change
	f.report(jobs.Event{Type: what, Ref: f.env.Ref(job.Job.ID), Due: job.Job.Due, Attempt: job.Job.Attempts + 1, Worker: f.id, Count: f.health.overruns})
}

func (f *feeder) countHung(job *claimedJob, change int) {
	health := &f.health
	health.mu.Lock()
	defer health.mu.Unlock()
	switch health.hung += change; {
	case health.hung == 0:
		f.report(jobs.Event{Type: jobs.EventHealthy, Worker: f.id, Count: health.overruns})
	case health.hung == 1 && change > 0:
		f.report(jobs.Event{Type: jobs.EventUnhealthy, Ref: f.env.Ref(job.Job.ID), Worker: f.id, Count: health.overruns})
	}
}

// keepLeaseAfterStop renews the lease after the pool has stopped, for the jobs whose handlers still
// run. It returns once they have ended or the client is closed. If the process ends first, the jobs
// are recovered.
func (f *feeder) keepLeaseAfterStop(ctx context.Context) {
	for len(f.claimed.byTicket) > 0 {
		wait.Sleep(ctx, f.calls.renewEvery, f.workers.someDone)
		f.collectOverruns()
		f.calls.renewAt = time.Now()
		if errors.Is(f.exchange(ctx), conn.ErrClosed) {
			return
		}
	}
	_ = f.member.Leave(ctx) // if this fails, the mover removes the pool
}
