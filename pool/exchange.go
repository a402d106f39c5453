package pool

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool/internal/run"
	"github.com/sirupsen/logrus"
)

// A heldJob is a job that the pool has claimed, with what the feeder notes about it.
type heldJob struct {
	*run.Run
	claim    *claim // nil if no handler runs
	finished bool   // it waits to be acknowledged
	lost     bool   // its handler runs, but it is no longer the pool's
	inDoubt  bool   // an acknowledgement was sent and not answered
}

// A claim is the jobs that one exchange started. Redis acknowledges them most cheaply together.
type claim struct {
	size      int
	running   int          // as far as the feeder has heard
	executing atomic.Int64 // as far as the workers know
}

// A pendingExchange is one that has been prepared, and not yet finished.
type pendingExchange struct {
	*store.Exchange
	request store.ExchangeRequest
	acked   []*heldJob
	sent    time.Time
}

// exchange acknowledges what has finished, and starts what it claims.
func (f *feeder) exchange(ctx context.Context) error {
	// After a wake-up, a pool with workers to spare will most likely wait for the next.
	idleAfter := f.mustExchange && !f.awaiting && !f.maybeReady && !f.limited && f.room() > 1 && (f.share == nil || f.spare > 1)
	e := f.prepare()
	if idleAfter {
		e.SendAndPop(ctx)
		f.startAwaiting()
	} else {
		e.Send(ctx)
	}
	return f.complete(ctx, e)
}

// send is a goroutine that makes exchanges while the loop goes on. The loop completes each once it is answered.
func (f *feeder) send(ctx context.Context) {
	for e := range f.toSend {
		e.Send(ctx)
		f.answered <- e
	}
}

func (f *feeder) prepare() *pendingExchange {
	now := time.Now()
	acks := make([]*store.Ack, f.acksToSend(now))
	for i := range acks {
		acks[i] = &f.finished[i].Ack
	}
	n := store.Fit(acks)
	request := store.ExchangeRequest{Acks: acks[:n], Want: f.takeWorkers(), Renew: !now.Before(f.renewAt), Progress: f.runs.Steps.TakeProgress()}
	request.Suspect = f.suspectsWait && request.Want > 0 && !f.hasSuspect && f.suspect.CompareAndSwap(false, true)
	e := &pendingExchange{Exchange: f.member.Prepare(request), request: request, acked: f.finished[:n:n], sent: now}

	f.finished, f.inEndedClaims, f.mustExchange, f.exchangedAt = f.finished[n:], 0, false, now
	f.pending, f.asked = f.pending+1, f.asked+request.Want
	f.keeper.needed.Store(len(f.held) > 0 || f.asked > 0 && f.maybeReady || len(f.loads) > 0)
	if request.Renew {
		f.renewAt = now.Add(f.renewEvery())
	}
	return e
}

func (f *feeder) complete(ctx context.Context, e *pendingExchange) error {
	f.pending, f.asked = f.pending-1, f.asked-e.request.Want
	result, err := e.Finish()
	if e.request.Suspect {
		f.hasSuspect = slices.ContainsFunc(result.Claimed, func(d store.Delivery) bool { return d.Crashes >= store.SuspectCrashes })
		f.suspect.Store(f.hasSuspect)
	}
	var again []*heldJob
	for _, h := range e.acked {
		if err != nil || h.Ack.Mark == store.Resend {
			h.inDoubt = h.inDoubt || store.InDoubt(err)
			again = append(again, h)
		} else {
			f.confirmed(h, result.NoLease)
		}
	}
	if len(again) > 0 {
		f.finished, f.finishedAt, f.allDone = append(again, f.finished...), e.sent, false
	}
	if err != nil {
		return err
	}

	if e.request.Renew {
		f.keeper.renewed(e.sent)
	}
	clock := run.Clock{Redis: result.Now, Host: time.Now()}
	if result.NoLease && len(f.held)+len(f.loads) > 0 {
		f.mustReconcile = true
	}
	for _, m := range result.Dead {
		f.report(jobs.Event{Type: jobs.EventDead, Ref: f.runs.Ref(m.ID), Due: m.Due, End: result.Now, Worker: f.id, Err: m.Death()})
	}
	if n := result.DroppedResults; n > 0 {
		f.logs.droppedResults.Add(n, logrus.Fields{"queue": f.queue, "jobs": n})
	}
	f.suspectsWait, f.limited, f.heldFor, f.claimAt = result.Suspects, result.Limited, result.Wait, clock.Host.Add(result.Wait)
	f.maybeReady = result.More || result.Suspects && !f.suspect.Load()
	if e.request.Want > 0 {
		f.hasBacklog = len(result.Claimed) == e.request.Want
	}
	f.admit(ctx, result.Claimed, clock)
	f.keeper.needed.Store(len(f.held) > 0 || f.asked > 0)
	return nil
}

// admit starts claimed jobs, or first has their payloads read.
func (f *feeder) admit(ctx context.Context, claimed []store.Delivery, clock run.Clock) {
	c := &claim{}
	var apart []*store.Delivery
	for i := range claimed {
		if d := &claimed[i]; d.Apart > 0 {
			apart = append(apart, d)
		} else {
			f.start(ctx, d, c, clock)
		}
	}
	if len(apart) > 0 {
		f.startLoading(ctx, apart, clock)
	}
}

// start gives a job to a worker, or finishes it at once if no handler can take it.
func (f *feeder) start(ctx context.Context, d *store.Delivery, c *claim, clock run.Clock) {
	if f.held[d.Ticket] != nil {
		// A failover has undone its claim. The run under way will do for this one too.
		f.mustReconcile = true
		return
	}
	if f.stop.cancelled { // the claim was under way since before the stop
		f.finish(f.hold(run.Release(d, clock.Now())))
		return
	}
	route := f.router.Find(d.Kind)
	if route == nil || d.Err != nil {
		f.finish(f.hold(run.Refuse(d, clock.Now())))
		return
	}
	h := f.hold(f.runs.New(ctx, d, route, clock))
	h.claim, c.size, c.running = c, c.size+1, c.running+1
	c.executing.Add(1)
	f.active++
	f.work <- h
}

func (f *feeder) hold(r *run.Run) *heldJob {
	h := &heldJob{Run: r}
	f.held[r.Job.Ticket] = h
	return h
}

// ended takes back the worker of a job whose handler has returned or been abandoned.
func (f *feeder) ended(h *heldJob) {
	f.active--
	h.claim.running--
	if h.claim.running == 0 {
		f.inEndedClaims += h.claim.size
	}
	if h.lost {
		f.lost = slices.DeleteFunc(f.lost, func(other *heldJob) bool { return other == h })
		f.releaseSuspect(h)
		return
	}
	f.finish(h)
}

// finish lines a job up to be acknowledged.
func (f *feeder) finish(h *heldJob) {
	h.finished = true
	if len(f.finished) == 0 {
		f.finishedAt, f.allDone = time.Now(), true
	}
	// Somebody may be waiting for a result, or for a job that is not plain.
	f.allDone = f.allDone && h.Ack.Outcome == record.Done && h.Ack.KeepResult == 0 && h.Job.Format() == record.PlainFormat
	f.finished = append(f.finished, h)
}

// confirmed lets go of a job whose acknowledgement Redis has answered.
func (f *feeder) confirmed(h *heldJob, leaseWasLost bool) {
	delete(f.held, h.Job.Ticket)
	f.releaseSuspect(h)
	mark := h.Ack.Mark
	if mark == store.Refused && h.inDoubt && !leaseWasLost {
		mark = store.Applied // by the attempt whose reply was lost
	}
	if outcome, ok := mark.Leaves(h.Ack.Outcome); ok {
		if outcome != record.Done || f.events.Heard() {
			event := f.event(jobs.EventType(outcome.String()), h)
			event.Ignored = mark == store.Detached
			f.report(event)
		}
	} else if mark == store.Refused && h.HasHandler() {
		f.report(f.event(jobs.EventLost, h))
	}
}

// releaseSuspect makes way for the next suspect, if h was one.
func (f *feeder) releaseSuspect(h *heldJob) {
	if f.hasSuspect && h.Job.Crashes >= store.SuspectCrashes {
		f.hasSuspect = false
		f.suspect.Store(false)
	}
}
