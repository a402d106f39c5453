package pool

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool/internal/run"
)

const (
	// maxRenewEvery is the longest time between renewals of the lease. It is also how soon an idle
	// pool finds work that no push has announced.
	maxRenewEvery = 2500 * time.Millisecond
	// inspectEvery is how often running handlers are checked for having outlived their timeout, and
	// how often an idle feeder calls Config.Ready.
	inspectEvery = 250 * time.Millisecond
)

// A feeder is the loop of one queue, or of one of its parts. Only the feeder claims, acknowledges
// and reconciles. Its state is in five structs: workers, overruns, claimed, calls and backlog. Only
// the loop's goroutine touches their fields, apart from channels and other synchronized values.
type feeder struct {
	*pool
	queue  string
	member *store.Member
	router *dispatch.Router[rawJob]
	env    run.Env
	log    logrus.FieldLogger
	task   string // the feeder's name in the log of outages

	workers  workers
	overruns overruns
	claimed  claimedJobs
	calls    calls
	backlog  backlog

	notReady     string // the text of Config.Ready's error
	stop         stopping
	putOffLogged map[string]time.Time // by kind
}

func newFeeder(p *pool, q *store.Queue, profile store.Profile, router *dispatch.Router[rawJob], set *workerSet) *feeder {
	f := &feeder{
		pool: p, queue: q.Name, member: q.Join(p.id, p.cfg.Lease, profile), router: router,
		log: p.log.WithField("queue", q.Name), task: fmt.Sprintf("work on the queue %q", q.Name),
		claimed: newClaimedJobs(), backlog: newBacklog(), putOffLogged: map[string]time.Time{},
	}
	f.workers.init(set)
	f.calls = newCalls(min(p.cfg.Lease/4, maxRenewEvery))
	f.env = run.Env{Queue: q.Whole().Name, Store: p.store, OnPanic: f.logPanic}
	f.env.Steps = &steps.Env{Queue: p.store.Queue(q.Name), Limits: p.store.Limits}
	return f
}

func newSignal() chan struct{} { return make(chan struct{}, 1) }

func (f *feeder) loop(ctx context.Context) {
	defer f.store.Outages.Forget(f.task)
	// Calls and handlers outlive ctx. Cancelling a call would lose its reply.
	detached := dispatch.WithStopping(context.WithoutCancel(ctx), ctx.Done())
	f.calls.keeper = newLeaseKeeper(f.member, f.calls.renewEvery)
	defer f.calls.keeper.stop()
	defer close(f.calls.toSend)
	for i := 0; i < maxPending && f.workers.size >= minOverlap; i++ {
		go f.calls.send(detached)
	}
	popCtx, stopPopping := context.WithCancel(ctx)
	var popper sync.WaitGroup
	popper.Go(func() { f.popOnRequest(popCtx) })

	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	f.stop = stopping{asked: ctx.Done(), aborted: f.cfg.Abort}
	for {
		f.collect()
		now := time.Now()
		if f.advanceStop(now) {
			break
		}
		f.checkReady(now)
		f.inspectHandlers(now)
		f.updateShare(now)
		if now.Before(f.calls.retryAt) || !f.callIfDue(detached, now) {
			f.wait(detached, timer, now)
		}
	}
	stopPopping()
	popper.Wait()
	f.member.EndPop()
	f.leave(detached)
	if f.notReady != "" {
		f.reportReadiness(nil)
	}
}

// collect takes the jobs whose handlers have returned. It does not block.
func (f *feeder) collect() {
	for {
		select {
		case j := <-f.workers.done:
			f.releaseWorker(j)
			f.handlerReturned(j)
		default:
			f.collectOverruns()
			return
		}
	}
}

// wait blocks until there is an event for the feeder, or a call or a check is due.
func (f *feeder) wait(ctx context.Context, timer *time.Timer, now time.Time) {
	calls, backlog := &f.calls, &f.backlog
	if f.freeWorkers() > 0 && !backlog.maybeReady && !backlog.popping && !calls.retryAt.After(now) {
		backlog.startPop()
	}
	next := f.nextCall(now)
	if f.workers.busy+len(f.overruns.running) > 0 || f.events.Behind() || f.cfg.Ready != nil {
		next = wait.Earliest(next, now.Add(inspectEvery))
	}
	timer.Reset(wait.Earliest(next, f.stop.next()).Sub(now))

	// If jobs already wait to be acknowledged, the timer or an answer soon wakes the feeder anyway,
	// so the workers need not wake it for every job.
	f.workers.lastOnly.Store(f.overlaps() && len(f.claimed.finished) > 0)
	if len(f.workers.done) > 0 {
		return
	}
	select {
	case <-f.workers.someDone:
	case <-f.workers.granted:
	case e := <-calls.answered:
		f.callRedis(ctx, func(ctx context.Context) error { return f.complete(ctx, e) })
	case <-f.claimed.loaded:
		f.callRedis(ctx, f.finishLoading)
	case claim := <-backlog.popped:
		backlog.popping = false
		// Exchange even if no worker is free: the exchange then passes the ticket on to an idle pool.
		calls.mustExchange = calls.mustExchange || claim
	case answer := <-f.moveRequests():
		f.callRedis(ctx, func(ctx context.Context) error { return f.moveAndExchange(ctx, answer) })
	case <-backlog.changed:
		calls.renewAt, calls.reconcileAt = now, now
	case <-backlog.limitEased:
		// The reply to a pending exchange may still say to wait, so another exchange must follow it.
		backlog.claimAt, calls.mustExchange = now, calls.mustExchange || calls.pending > 0
	case <-f.stop.asked:
	case <-f.stop.aborted:
	case <-timer.C:
	}
}

// checkReady calls Config.Ready, and tells Redis, the log and the hooks when its answer changes.
func (f *feeder) checkReady(now time.Time) {
	if f.cfg.Ready == nil {
		return
	}
	err, reason := f.cfg.Ready(), ""
	if err != nil {
		reason = err.Error()
	}
	if reason == f.notReady {
		return
	}
	f.notReady = reason
	f.member.SetNotReady(reason)
	f.calls.renewAt = now // the renewal carries the change to Redis
	f.reportReadiness(err)
}

// reportReadiness tells the log and the hooks. For a queue with parts, only the feeder of the first
// part does so.
func (f *feeder) reportReadiness(err error) {
	if _, index := record.ParsePart(f.queue); index > 0 {
		return
	}
	event := jobs.Event{Type: jobs.EventReady, Ref: jobs.Ref{Queue: f.env.Queue}, Worker: f.id, Err: err}
	if err != nil {
		event.Type = jobs.EventNotReady
		f.log.WithError(err).Error("the handler fails to start, so this worker takes no jobs")
	} else if f.notReady == "" {
		f.log.Info("the handler starts again")
	}
	f.report(event)
}
