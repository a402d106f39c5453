package pool

import (
	"context"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

// suspectCrashes is the number of crashes from which a job runs apart from others like it.
const suspectCrashes = 2

// exchange acknowledges what has finished, and starts what it claims.
func (f *feeder) exchange(ctx context.Context) error {
	n := store.Fit(f.finished, func(r *run) *store.Ack { return &r.ack })
	ask := store.ExchangeRequest{Acks: make([]*store.Ack, n), Want: f.room()}
	for i, r := range f.finished[:n] {
		ask.Acks[i] = &r.ack
	}
	ask.Suspect = f.suspectsWait && ask.Want > 0 && !f.hasSuspect && f.suspect.CompareAndSwap(false, true)

	sent := time.Now()
	e, err := f.member.Exchange(ctx, ask)
	if ask.Suspect {
		f.hasSuspect = slices.ContainsFunc(e.Claimed, func(d store.Delivery) bool { return d.Crashes >= suspectCrashes })
		f.suspect.Store(f.hasSuspect)
	}
	if err != nil {
		for _, r := range f.finished[:n] {
			r.inDoubt = r.inDoubt || store.InDoubt(err)
		}
		return err
	}
	at := clock{redis: e.Now, host: time.Now()}
	f.renewAt = sent.Add(f.renewEvery())

	if e.NoLease && len(f.held) > 0 {
		f.mustReconcile = true
	}
	resend := 0
	for i, r := range f.finished[:n] {
		if mark := e.Mark(i); mark == store.Resend {
			f.finished[resend] = r
			resend++
		} else {
			f.confirmed(r, mark, e.NoLease)
		}
	}
	f.finished = slices.Delete(f.finished, resend, n)
	for _, m := range e.Buried {
		f.report(jobs.Event{Type: jobs.EventDead, Ref: f.ref(m.ID), Due: m.Due, End: e.Now, Worker: f.id, Err: m.Death()})
	}
	f.suspectsWait, f.heldFor, f.claimAt = e.Suspects, e.Wait, at.host.Add(e.Wait)
	f.maybeReady = e.More || e.Suspects && !f.suspect.Load()
	return f.admit(ctx, e.Claimed, at)
}

// admit starts claimed jobs, those first whose payload came with them.
func (f *feeder) admit(ctx context.Context, claimed []store.Delivery, at clock) error {
	for i := range claimed {
		if d := &claimed[i]; d.Apart == 0 {
			f.start(ctx, d, at)
		}
	}
	gone, err := f.member.LoadPayloads(ctx, claimed)
	for i := range claimed {
		switch d := &claimed[i]; {
		case d.Apart == 0:
		case err != nil || gone[d.Ticket]:
			f.settle(d, store.Ack{Outcome: record.Released, End: at.now()}, nil)
		default:
			f.start(ctx, d, at)
		}
	}
	return err
}

// start gives a job to a worker, or settles it at once if no handler can take it.
func (f *feeder) start(ctx context.Context, d *store.Delivery, at clock) {
	if f.held[d.Ticket] != nil {
		// A failover has undone its claim. The run under way will do for this one too.
		f.mustReconcile = true
		return
	}
	route := f.router.Find(d.Kind)
	if route == nil || d.Err != nil {
		ack, err := refuse(d, at.now())
		f.settle(d, ack, err)
		return
	}
	r := newRun(ctx, d, route, at)
	f.held[d.Ticket] = r
	f.active++
	f.work <- r
}

// settle holds a job that will not run, until ack is confirmed.
func (f *feeder) settle(d *store.Delivery, ack store.Ack, err error) {
	r := &run{job: d, ack: ack, err: err}
	r.ack.Of = d
	f.held[d.Ticket] = r
	f.finish(r)
}

// ended takes back the worker of a run that has returned or been abandoned.
func (f *feeder) ended(r *run) {
	f.active--
	if r.lost {
		f.lost = slices.DeleteFunc(f.lost, func(other *run) bool { return other == r })
		f.forget(r)
		return
	}
	f.finish(r)
}

func (f *feeder) finish(r *run) {
	if r.finished = true; len(f.finished) == 0 {
		f.flushAt = time.Now().Add(linger)
	}
	f.finished = append(f.finished, r)
}

// confirmed lets go of a run whose acknowledgement Redis has answered.
func (f *feeder) confirmed(r *run, mark store.Mark, leaseWasLost bool) {
	delete(f.held, r.job.Ticket)
	f.forget(r)
	if mark == store.Refused && r.inDoubt && !leaseWasLost {
		mark = store.Applied // by the attempt whose reply was lost
	}
	if outcome, ok := mark.Leaves(r.ack.Outcome); ok {
		if outcome != record.Done || f.events.Heard() {
			f.report(f.event(jobs.EventType(outcome.String()), r))
		}
	} else if mark == store.Refused && r.route != nil {
		f.report(f.event(jobs.EventLost, r))
	}
}

// forget makes way for the next suspect, if r was one.
func (f *feeder) forget(r *run) {
	if f.hasSuspect && r.job.Crashes >= suspectCrashes {
		f.hasSuspect = false
		f.suspect.Store(false)
	}
}

// A clock tells Redis's time from one reading of it, whatever the host's clock is set to.
type clock struct{ redis, host time.Time }

func (c clock) now() time.Time { return c.redis.Add(time.Since(c.host)) }
