package pool

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/pool/internal/budget"
	"github.com/dueq-go/dueq/pool/internal/run"
)

const (
	// maxRenewEvery is also how soon an idle pool finds what no push announces.
	maxRenewEvery = 2500 * time.Millisecond
	// inspectEvery is how often running handlers are checked for having outlived their timeout.
	inspectEvery = 250 * time.Millisecond
)

// A feeder is the loop of one queue. It alone claims, acknowledges and
// reconciles. It reconciles only while no exchange is under way, so its view of
// what the pool holds never races with its own calls.
type feeder struct {
	*pool
	queue   string
	size    int // its workers
	member  *store.Member
	router  *dispatch.Router[rawJob]
	runs    run.Setting
	keeper  *leaseKeeper
	log     logrus.FieldLogger
	task    string // its name in the log of outages
	workers sync.WaitGroup

	// To and from the workers.
	work, done chan *heldJob
	someDone   chan struct{} // wakes the feeder to collect from done
	lastOnly   atomic.Bool   // the feeder need hear only of the last job of a claim

	// To and from the goroutines that wait for Redis.
	toSend, answered chan *pendingExchange
	loaded           chan struct{} // the first of loads has ended
	arm              chan struct{} // asks for one BRPOPLPUSH
	awaited          chan bool     // its end, and whether to claim
	notified         chan struct{} // a message says to claim and reconcile
	opened           chan struct{} // one says that a limit may let a job start

	// What the pool holds.
	held    map[record.Ticket]*heldJob // from the claim until the acknowledgement is confirmed
	lost    []*heldJob                 // still running, but no longer the pool's
	loads   []*load                    // claimed, and waiting for their payloads
	active  int                        // workers that are busy
	pending int                        // exchanges under way
	asked   int                        // workers set aside for what those may claim, and for loads

	// Its part of Config.Total, if there is one.
	share      *budget.Share
	given      chan struct{} // it has been given a worker
	spare      int           // given, and not yet used
	hasBacklog bool          // the last claim got all that it asked for

	// What is to be acknowledged.
	finished      []*heldJob
	finishedAt    time.Time // of the first of them
	allDone       bool      // none has another outcome, or a job that may wait for it
	inEndedClaims int       // how many belong to claims with no job left running

	// What the last exchange said of the queue.
	maybeReady   bool          // a claim may find something
	limited      bool          // it has a pause or a limit
	heldFor      time.Duration // by that
	suspectsWait bool

	// What to do next, and when.
	awaiting, hasSuspect, mustExchange, mustReconcile bool
	exchangedAt, claimAt, retryAt                     time.Time
	renewAt, reconcileAt, inspectAt                   time.Time
	backoff                                           wait.Backoff
	stop                                              stopping

	putOffLogged map[string]time.Time // by kind
}

func newFeeder(p *pool, queue string, m *store.Member, router *dispatch.Router[rawJob], size int) *feeder {
	signal := func() chan struct{} { return make(chan struct{}, 1) }
	f := &feeder{
		pool: p, queue: queue, member: m, router: router, size: size,
		log: p.log.WithField("queue", queue), task: fmt.Sprintf("work on the queue %q", queue),
		work: make(chan *heldJob, size), done: make(chan *heldJob, size), someDone: signal(),
		toSend: make(chan *pendingExchange, maxPending), answered: make(chan *pendingExchange, maxPending),
		loaded: signal(), arm: signal(), awaited: make(chan bool, 1), notified: signal(), opened: signal(),
		held: make(map[record.Ticket]*heldJob, size), putOffLogged: map[string]time.Time{},
	}
	if p.budget != nil {
		f.given = signal()
		f.share = p.budget.Join(cmp.Or(p.cfg.Weights[queue], 1), f.given)
	}
	f.reconcileAt = time.Now().Add(f.renewEvery())
	f.runs = run.Setting{Queue: queue, Limits: p.store.Limits, Codec: p.store.Codec, OnPanic: f.logPanic}
	f.runs.Steps = &steps.Setting{Queue: p.store.Queue(queue), Limits: p.store.Limits}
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
	f.keeper = newLeaseKeeper(f.member, f.renewEvery())
	defer f.keeper.stop()
	defer close(f.toSend)
	for i := 0; i < maxPending && f.size >= minOverlap; i++ {
		go f.send(calls)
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
		f.updateShare(now)
		if now.Before(f.retryAt) || !f.call(calls, now) {
			f.wait(calls, timer, now)
		}
	}
	stopAwaiting()
	awaiter.Wait()
	f.member.EndAwait()
	f.leave(calls)
}

// endsIdle reports whether the pool is a test's, and has done all it can.
func (f *feeder) endsIdle() bool {
	idle := *hidden.Open(&f.cfg)
	if idle == nil || f.renewAt.IsZero() || f.pending+len(f.loads) > 0 || f.mustExchange || f.mustReconcile || len(f.held) > 0 || f.maybeReady && f.heldFor == 0 {
		return false
	}
	idle(f.heldFor)
	return true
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
func (f *feeder) wait(ctx context.Context, timer *time.Timer, now time.Time) {
	if f.room() > 0 && !f.maybeReady && !f.awaiting && !f.retryAt.After(now) {
		f.startAwaiting()
	}
	next := f.nextCall(now)
	if f.active > 0 || f.events.Behind() {
		next = earliest(next, now.Add(inspectEvery))
	}
	timer.Reset(earliest(next, f.stop.next()).Sub(now))

	// With jobs to acknowledge, the timer or an answer comes soon anyway.
	f.lastOnly.Store(f.overlaps() && len(f.finished) > 0)
	if len(f.done) > 0 {
		return
	}
	select {
	case <-f.someDone:
	case <-f.given:
	case e := <-f.answered:
		f.attempt(ctx, func(ctx context.Context) error { return f.complete(ctx, e) })
	case <-f.loaded:
		f.attempt(ctx, f.finishLoading)
	case claim := <-f.awaited:
		f.awaiting = false
		// Even with no room: the exchange then passes the ticket on to an idle pool.
		f.mustExchange = f.mustExchange || claim
	case <-f.notified:
		f.renewAt, f.reconcileAt = now, now
	case <-f.opened:
		// An answer on its way may still say to wait.
		f.claimAt, f.mustExchange = now, f.mustExchange || f.pending > 0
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

func (f *feeder) startAwaiting() {
	f.awaiting = true
	f.arm <- struct{}{}
}

// await runs one BRPOPLPUSH for each request. Where that fails, as it does on a
// full Redis, its pauses make the feeder poll.
func (f *feeder) await(ctx context.Context) {
	task := fmt.Sprintf("wait on the queue %q", f.queue)
	defer f.store.Outages.Forget(task)
	var backoff wait.Backoff
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.arm:
		}
		came, err := f.member.Await(ctx)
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
