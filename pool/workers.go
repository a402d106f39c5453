package pool

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/pool/internal/budget"
)

// A workerSet is the goroutines that run one queue's handlers. If the queue has parts, their feeders
// share it.
type workerSet struct {
	size       int
	work       chan *claimedJob
	goroutines sync.WaitGroup
	budget     *budget.Queue // nil if the queue has one feeder, and the pool no Config.Total
}

func (p *pool) startWorkers(queue string, size int) *workerSet {
	set, shared := &workerSet{size: size, work: make(chan *claimedJob, size)}, p.budget
	if shared == nil && record.CountParts(queue) > 1 {
		shared = budget.New(size)
	}
	if shared != nil {
		set.budget = shared.AddQueue(cmp.Or(p.cfg.Weights[queue], 1), size)
	}
	set.goroutines.Add(size)
	for range size {
		go set.serve()
	}
	return set
}

// stop ends the goroutines, once the feeders have ended.
func (set *workerSet) stop() {
	close(set.work)
	set.goroutines.Wait()
}

// workers are one feeder's use of its workerSet.
//
// Invariant: busy + reserved <= size, also when added up over the feeders of a workerSet. So a
// claimed job always finds a worker, and a send on work or done never blocks.
type workers struct {
	*workerSet
	busy     int // workers that have a job
	reserved int // workers kept for jobs that pending exchanges may claim, and for jobs whose payloads are loading

	done     chan *claimedJob
	someDone chan struct{} // wakes the feeder to collect from done
	lastOnly atomic.Bool   // if set, a worker wakes the feeder only for the last job of a claim

	// With a budget, a worker may be used only once the feeder's share has granted it.
	share   *budget.Share
	granted chan struct{} // wakes the feeder
	spare   int           // granted, and not yet used
}

func (w *workers) init(set *workerSet) {
	w.workerSet, w.done, w.someDone = set, make(chan *claimedJob, set.size), newSignal()
	if set.budget != nil {
		w.granted = newSignal()
		w.share = set.budget.Join(w.granted)
	}
}

// start gives a job of a claim to a worker.
func (w *workers) start(j *claimedJob, c *claim) {
	j.claim, c.size, c.uncollected = c, c.size+1, c.uncollected+1
	c.inHandlers.Add(1)
	w.busy++
	w.work <- j
}

// serve is a worker goroutine.
func (set *workerSet) serve() {
	var (
		current  *claimedJob
		replaced bool
	)
	done := func(exited bool) {
		f := current.claim.feeder
		if job := current.Job; job.ExternalPayloadSize > 0 {
			job.Payload = nil // otherwise it would stay in memory for as long as any job of its claim runs
		}
		if replaced = current.leftItsWorker.Swap(true); replaced {
			f.returnedLate(current)
			return
		}
		f.workers.done <- current
		if last := current.claim.inHandlers.Add(-1) == 0; last || !f.workers.lastOnly.Load() {
			wait.Signal(f.workers.someDone)
		}
		if exited {
			go set.serve()
		}
	}
	for current = range set.work {
		current.Execute(done)
		if replaced {
			return
		}
	}
	set.goroutines.Done()
}

// releaseWorker takes back the worker of a job whose handler has returned or overrun.
func (f *feeder) releaseWorker(j *claimedJob) {
	f.workers.busy--
	j.claim.uncollected--
	if j.claim.uncollected == 0 {
		f.claimed.inEndedClaims += j.claim.size
	}
}

// probeSize is the most workers that a queue asks the budget for until it is seen to have a
// backlog. The granted workers are idle while the queue claims, and other queues may have work for
// them.
const probeSize = 2

// updateShare tells the budget what the queue uses and needs, and notes what it was given.
func (f *feeder) updateShare(now time.Time) {
	if f.workers.share == nil {
		return
	}
	d := budget.Demand{InUse: f.workers.busy + f.workers.reserved, Busy: f.backlog.maybeReady && !f.backlog.claimAt.After(now) && !f.stop.begun()}
	if d.Busy || f.calls.mustExchange || !now.Before(f.calls.renewAt) {
		d.Wants = f.freeWorkers()
	}
	if !f.backlog.filledClaim {
		d.Wants = min(d.Wants, probeSize)
	}
	f.workers.spare = f.workers.share.Update(d, now)
}

// mayClaim reports whether there is a worker for another job.
func (f *feeder) mayClaim() bool {
	return f.freeWorkers() > 0 && (f.workers.share == nil || f.workers.spare > 0)
}

// takeWorkers returns how many jobs the next exchange claims.
func (f *feeder) takeWorkers() int {
	n := min(f.freeWorkers(), f.claimSize())
	if f.workers.share == nil {
		return n
	}
	return f.workers.share.Take(n)
}
