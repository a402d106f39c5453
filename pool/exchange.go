package pool

import (
	"context"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool/internal/run"
)

// exchange makes one call to Redis that acknowledges finished jobs and claims new ones, and then
// starts the claimed jobs.
func (f *feeder) exchange(ctx context.Context) error {
	// After a wake-up, a pool with workers to spare will most likely go back to waiting, so the
	// next BRPOPLPUSH is sent along with the exchange.
	wokenUp := f.calls.mustExchange && !f.backlog.popping && !f.backlog.maybeReady && !f.backlog.limited
	idleAfter := wokenUp && f.freeWorkers() > 1 && (f.workers.share == nil || f.workers.spare > 1)
	e := f.prepare(false)
	if idleAfter {
		e.SendAndPop(ctx)
		f.backlog.startPop()
	} else {
		e.Send(ctx)
	}
	return f.complete(ctx, e)
}

// moveRequests returns the channel of the mover's requests if the feeder is idle, and otherwise nil.
func (f *feeder) moveRequests() <-chan store.MoveRequest {
	if !f.backlog.popping || f.backlog.maybeReady || f.calls.pending > 0 || f.freeWorkers() == 0 || f.workers.share != nil {
		return nil
	}
	return f.member.MoveRequests()
}

// moveAndExchange makes an exchange that first moves the due jobs, and answers the mover.
func (f *feeder) moveAndExchange(ctx context.Context, answer store.MoveRequest) error {
	e := f.prepare(true)
	e.Send(ctx)
	err := f.complete(ctx, e)
	answer <- e.upcoming
	return err
}

// prepare builds an exchange, and reserves a worker for each job that it may claim.
func (f *feeder) prepare(move bool) *pendingExchange {
	now := time.Now()
	acks := make([]*store.Ack, f.acksToSend(now))
	for i := range acks {
		acks[i] = &f.claimed.finished[i].Ack
	}
	n := store.Fit(acks)
	request := store.ExchangeRequest{Acks: acks[:n], Want: f.takeWorkers(), Renew: !now.Before(f.calls.renewAt), Progress: f.env.Steps.TakeProgress()}
	request.Move = move
	request.Suspect = f.backlog.suspectsWait && request.Want > 0 && !f.claimed.hasSuspect && f.suspect.CompareAndSwap(false, true)
	e := &pendingExchange{Exchange: f.member.Prepare(request), request: request, acked: f.claimed.takeFinished(n), sent: now}

	f.calls.began(e)
	f.workers.reserved += request.Want
	f.calls.keeper.needed.Store(len(f.claimed.byTicket) > 0 || f.workers.reserved > 0 && f.backlog.maybeReady || len(f.claimed.loads) > 0)
	return e
}

// complete handles the reply to an exchange: it reports the acknowledged jobs, and starts the
// claimed jobs.
func (f *feeder) complete(ctx context.Context, e *pendingExchange) error {
	f.calls.pending, f.workers.reserved = f.calls.pending-1, f.workers.reserved-e.request.Want
	result, err := e.Finish()
	e.upcoming = result.Upcoming
	if e.request.Suspect {
		f.claimed.hasSuspect = slices.ContainsFunc(result.Claimed, func(d store.Delivery) bool { return d.Crashes >= store.SuspectCrashes })
		f.suspect.Store(f.claimed.hasSuspect)
	}
	var resend []*claimedJob
	for _, j := range e.acked {
		if err != nil || j.Ack.Status == store.Resend {
			j.inDoubt = j.inDoubt || store.InDoubt(err)
			resend = append(resend, j)
		} else {
			f.acknowledged(j, result.NoLease)
		}
	}
	f.claimed.putBack(resend, e.sent)
	if err != nil {
		return err
	}

	if e.request.Renew {
		f.calls.keeper.renewed(e.sent)
	}
	clock := run.Clock{Redis: result.Now, Host: time.Now()}
	if result.NoLease && len(f.claimed.byTicket)+len(f.claimed.loads) > 0 {
		f.calls.mustReconcile = true
	}
	for _, m := range result.Dead {
		f.report(jobs.Event{Type: jobs.EventDead, Ref: f.env.Ref(m.ID), Due: m.Due, End: result.Now, Worker: f.id, Err: m.Death()})
	}
	if n := result.DroppedResults; n > 0 {
		f.logs.droppedResults.Add(n, logrus.Fields{"queue": f.queue, "jobs": n})
	}
	f.backlog.update(&result, e.request.Want, !f.suspect.Load(), clock.Host)
	f.startClaimed(ctx, result.Claimed, clock)
	f.calls.keeper.needed.Store(len(f.claimed.byTicket) > 0 || f.workers.reserved > 0)
	return nil
}

// startClaimed starts claimed jobs. A job whose payload is stored externally has its payload loaded
// first.
func (f *feeder) startClaimed(ctx context.Context, claimed []store.Delivery, clock run.Clock) {
	c := &claim{feeder: f}
	var external []*store.Delivery
	for i := range claimed {
		if d := &claimed[i]; d.ExternalPayloadSize > 0 {
			external = append(external, d)
		} else {
			f.start(ctx, d, c, clock)
		}
	}
	if len(external) > 0 {
		f.startLoading(ctx, external, clock)
	}
}

// start gives a job to a worker, or finishes it at once if no handler can take it.
func (f *feeder) start(ctx context.Context, d *store.Delivery, c *claim, clock run.Clock) {
	if f.claimed.byTicket[d.Ticket] != nil {
		// The pool already has this job: a failover undid the earlier claim. The run under way
		// serves for the new claim too.
		f.calls.mustReconcile = true
		return
	}
	if f.stop.cancelled { // the claim was sent before the stop
		f.claimed.finishUnstarted(run.Release(d, clock.Now()))
		return
	}
	route := f.router.Find(d.Kind)
	if route == nil || d.Err != nil {
		f.claimed.finishUnstarted(run.Refuse(d, clock.Now()))
		return
	}
	f.workers.start(f.claimed.add(f.env.New(ctx, d, route, clock)), c)
}

// handlerReturned queues a job to be acknowledged, unless the pool has lost it.
func (f *feeder) handlerReturned(j *claimedJob) {
	if j.lost {
		f.claimed.lost = slices.DeleteFunc(f.claimed.lost, func(other *claimedJob) bool { return other == j })
		f.releaseSuspect(j)
		return
	}
	f.claimed.finish(j)
}

// acknowledged forgets a job whose acknowledgement Redis has answered, and reports its outcome.
func (f *feeder) acknowledged(j *claimedJob, leaseWasLost bool) {
	delete(f.claimed.byTicket, j.Job.Ticket)
	f.releaseSuspect(j)
	status := j.Ack.Status
	if status == store.Refused && j.inDoubt && !leaseWasLost {
		status = store.Applied // the earlier call, whose reply was lost, applied it
	}
	if outcome, ok := status.EffectiveOutcome(j.Ack.Outcome); ok {
		if outcome != record.Done || f.events.Heard() {
			event := f.event(jobs.EventType(outcome.String()), j)
			event.Ignored = status == store.Detached
			f.report(event)
		}
	} else if status == store.Refused && j.HasHandler() {
		f.report(f.event(jobs.EventLost, j))
	}
}

// releaseSuspect lets the pool claim another suspect job, if j was a suspect.
func (f *feeder) releaseSuspect(j *claimedJob) {
	if f.claimed.hasSuspect && j.Job.Crashes >= store.SuspectCrashes {
		f.claimed.hasSuspect = false
		f.suspect.Store(false)
	}
}
