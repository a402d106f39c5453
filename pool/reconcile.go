package pool

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool/internal/run"
)

// overdueAfter is longer than a mover that leads ever leaves a due job alone.
const overdueAfter = 2 * time.Second

// reconcile compares what the pool holds with what Redis says it holds.
//
// It runs after every failed call, and also at each renewal, because a request
// that timed out may still arrive afterwards.
func (f *feeder) reconcile(ctx context.Context) error {
	inRedis, overdue, err := f.member.Held(ctx)
	if err != nil {
		return err
	}
	f.calls.mustReconcile, f.calls.reconcileAt = false, time.Now().Add(f.calls.renewEvery)
	if overdue > overdueAfter {
		f.overdue.Store(int64(overdue))
	}

	for ticket, h := range f.held.byTicket {
		holding, ours := inRedis[ticket]
		if ours {
			holding.Update(h.Job)
		}
		switch {
		case h.finished: // its acknowledgement will tell
		case !ours:
			delete(f.held.byTicket, ticket)
			h.lost, f.held.lost = true, append(f.held.lost, h)
			h.Interrupt(dispatch.ErrLeaseLost)
			f.report(jobs.Event{Type: jobs.EventLost, Ref: f.runs.Ref(h.Job.ID), Due: h.Job.Due, Attempt: h.Job.Attempts + 1, Worker: f.id})
		case holding.Interrupt:
			h.Interrupt(dispatch.ErrInterrupted)
		}
	}
	for _, l := range f.held.loads {
		for _, d := range l.jobs {
			if _, ours := inRedis[d.Ticket]; !ours {
				l.lost = true
			}
			delete(inRedis, d.Ticket)
		}
	}
	for ticket, holding := range inRedis {
		if f.held.byTicket[ticket] == nil { // claimed by a call whose reply was lost
			f.held.finishUnstarted(run.Release(holding.Stranded(ticket), time.Time{}))
		}
	}
	return nil
}
