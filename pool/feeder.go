package pool

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/pool/internal/run"
)

const (
	// linger is how long a finished job waits for others to share its call.
	linger = time.Millisecond
	// rideWithin is how long one that is done waits to ride on the next claim, while nothing is ready.
	rideWithin = 8 * time.Millisecond
	// blockFor is the time-out of BRPOPLPUSH. It bounds how long a connection
	// that has gone silent stays unnoticed.
	blockFor = 2 * time.Second
	// maxRenewEvery is also how soon an idle pool finds what no push announces.
	maxRenewEvery = 2500 * time.Millisecond
	// inspectEvery is how often running handlers are checked for having outlived their timeout.
	inspectEvery = 250 * time.Millisecond
)

// A feeder is the loop of one queue. It alone claims, acknowledges and
// reconciles, one after the other, so its view of what the pool holds never
// races with its own calls.
type feeder struct {
	*pool
	queue   string
	runs    run.Setting
	member  *store.Member
	router  *dispatch.Router[rawJob]
	size    int
	log     logrus.FieldLogger
	task    string // its name in the log of outages
	workers sync.WaitGroup

	work    chan *heldJob
	done    chan *heldJob
	arm     chan struct{} // asks for one BRPOPLPUSH
	awaited chan bool     // its end, and whether to claim
	nudged  chan struct{}
	opened  chan struct{} // a limit may let a job start

	held     map[record.Ticket]*heldJob // from the claim until the acknowledgement is confirmed
	lost     []*heldJob                 // still running, but no longer the pool's
	finished []*heldJob                 // to be acknowledged
	active   int                        // workers that are busy

	maybeReady    bool // a claim may find something
	awaiting      bool
	suspectsWait  bool
	hasSuspect    bool
	limited       bool // the queue has a pause or a limit
	allDone       bool // of the finished jobs
	mustExchange  bool
	mustReconcile bool
	backoff       wait.Backoff
	putOffLogged  map[string]time.Time // by kind

	heldFor                                  time.Duration // by a pause or limit, as of the last exchange
	claimAt                                  time.Time     // the end of that
	finishedAt                               time.Time     // of the first of finished
	retryAt, renewAt, reconcileAt, inspectAt time.Time
	stop                                     stopping
}

func newFeeder(p *pool, queue string, m *store.Member, router *dispatch.Router[rawJob], size int) *feeder {
	f := &feeder{
		pool: p, queue: queue, member: m, router: router, size: size,
		log: p.log.WithField("queue", queue), task: fmt.Sprintf("work on the queue %q", queue),
		work: make(chan *heldJob, size), done: make(chan *heldJob, size),
		arm: make(chan struct{}, 1), awaited: make(chan bool, 1), nudged: make(chan struct{}, 1), opened: make(chan struct{}, 1),
		held: make(map[record.Ticket]*heldJob, size), putOffLogged: map[string]time.Time{},
		reconcileAt: time.Now().Add(min(p.cfg.Lease/4, maxRenewEvery)),
	}
	f.runs = run.Setting{Queue: queue, Limits: p.store.Limits, OnPanic: f.logPanic}
	return f
}

func (f *feeder) renewEvery() time.Duration { return min(f.cfg.Lease/4, maxRenewEvery) }

func (f *feeder) loop(ctx context.Context) {
	defer f.store.Outages.Forget(f.task)
	// Calls and handlers outlive ctx. Cancelling a call would lose its reply.
	calls := dispatch.WithStopping(context.WithoutCancel(ctx), ctx.Done())
	for range f.size {
		f.workers.Add(1)
		go f.serve()
	}
	awaitCtx, stopAwaiting := context.WithCancel(ctx)
	var awaiter sync.WaitGroup
	awaiter.Go(func() { f.await(awaitCtx) })

	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	f.stop = stopping{asked: ctx.Done(), aborted: f.cfg.Abort}
	for {
		f.collect()
		now := time.Now()
		if f.advanceStop(now) || f.endsIdle() {
			break
		}
		f.abandonOverdue(now)
		if now.Before(f.retryAt) || !f.call(calls, now) {
			f.wait(timer, now)
		}
	}
	stopAwaiting()
	awaiter.Wait()
	f.leave(calls)
}

// endsIdle reports whether the pool is a test's, and has done all it can.
func (f *feeder) endsIdle() bool {
	idle := *hidden.Open(&f.cfg)
	if idle == nil || f.renewAt.IsZero() || f.mustExchange || f.mustReconcile || len(f.held) > 0 || f.maybeReady && f.heldFor == 0 {
		return false
	}
	idle(f.heldFor)
	return true
}

// call makes the call to Redis that is needed now, and reports whether there was one.
func (f *feeder) call(ctx context.Context, now time.Time) bool {
	var step func(context.Context) error
	switch {
	case !now.Before(f.renewAt):
		step = f.exchange
	case f.mustReconcile || !now.Before(f.reconcileAt):
		step = f.reconcile
	case f.mustExchange || f.shouldExchange(now):
		step = f.exchange
	default:
		return false
	}
	ctx, cancel := f.stop.bound(ctx)
	defer cancel()
	err := step(ctx)
	f.store.Outages.Note(f.task, err)
	if err != nil {
		f.retryAt = time.Now().Add(min(f.backoff.Next(), f.renewEvery()))
		f.renewAt, f.mustReconcile = now, true
	} else {
		f.backoff.Reset()
	}
	return true
}

func (f *feeder) shouldExchange(now time.Time) bool {
	if f.room() > 0 && f.maybeReady && len(f.finished) == 0 {
		return !now.Before(f.claimAt)
	}
	return len(f.finished) > 0 && !now.Before(f.ackAt())
}

// ackAt returns when the finished jobs are to be acknowledged, unless a claim takes them along before.
func (f *feeder) ackAt() time.Time {
	// Nothing waits for a job that is done, unless that is a limit, a stop or a test.
	canRide := f.allDone && !f.maybeReady && !f.limited && !f.stop.begun() && *hidden.Open(&f.cfg) == nil
	switch {
	case len(f.finished) >= store.MaxClaim:
		return f.finishedAt
	case canRide:
		return f.finishedAt.Add(rideWithin)
	case f.active > 0:
		return f.finishedAt.Add(linger)
	default:
		return f.finishedAt
	}
}

// room returns how many jobs to claim. While it is unknown what the last claim
// took that is none, or each lost reply would strand another batch.
func (f *feeder) room() int {
	if f.stop.begun() || f.mustReconcile || f.events.Behind() {
		return 0
	}
	return f.size - f.active
}

// collect takes the jobs whose handlers have returned, without waiting.
func (f *feeder) collect() {
	for {
		select {
		case h := <-f.done:
			f.ended(h)
		default:
			return
		}
	}
}

// wait sleeps until something happens or is due.
func (f *feeder) wait(timer *time.Timer, now time.Time) {
	next := f.retryAt
	if !next.After(now) {
		next = earliest(f.renewAt, f.reconcileAt)
		if len(f.finished) > 0 {
			next = earliest(next, f.ackAt())
		}
		if f.room() > 0 && f.maybeReady && f.claimAt.After(now) {
			next = earliest(next, f.claimAt) // ready may be full, so BRPOPLPUSH would not wait
		}
		if f.room() > 0 && !f.maybeReady && !f.awaiting {
			f.awaiting = true
			f.arm <- struct{}{}
		}
	}
	if f.active > 0 || f.events.Behind() {
		next = earliest(next, now.Add(inspectEvery))
	}
	timer.Reset(earliest(next, f.stop.next()).Sub(now))

	select {
	case h := <-f.done:
		f.ended(h)
	case claim := <-f.awaited:
		f.awaiting = false
		// Even with no room: the exchange then passes the ticket on to an idle pool.
		f.mustExchange = f.mustExchange || claim
	case <-f.nudged:
		f.renewAt, f.reconcileAt = now, now
	case <-f.opened:
		f.claimAt = now
	case <-f.stop.asked:
	case <-f.stop.aborted:
	case <-timer.C:
	}
}

// earliest returns the earlier of two times, of which b may be zero for never.
func earliest(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// await runs one BRPOPLPUSH for each request. Where that fails, as it does on a
// full Redis, its pauses make the feeder poll.
func (f *feeder) await(ctx context.Context) {
	task := fmt.Sprintf("wait on the queue %q", f.queue)
	defer f.store.Outages.Forget(task)
	defer f.member.EndAwait()
	var backoff wait.Backoff
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.arm:
		}
		came, err := f.member.Await(ctx, blockFor)
		if ctx.Err() != nil {
			return
		}
		f.store.Outages.Note(task, err)
		if err != nil {
			wait.Sleep(ctx, backoff.Next(), nil)
		} else {
			backoff.Reset()
		}
		f.awaited <- came || err != nil
	}
}
