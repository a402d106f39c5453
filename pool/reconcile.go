package pool

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool/internal/run"
)

// overdueAfter is how late a job must be to suggest that no mover leads. A leader always moves a
// due job sooner.
const overdueAfter = 2 * time.Second

// reconcile compares the pool's claimed jobs with the jobs that Redis says it has claimed.
//
// It runs after every failed call, and also at each renewal, because a request
// that timed out may still arrive afterwards.
func (f *feeder) reconcile(ctx context.Context) error {
	inRedis, overdue, err := f.member.Claimed(ctx)
	if err != nil {
		return err
	}
	f.calls.mustReconcile, f.calls.reconcileAt = false, time.Now().Add(f.calls.renewEvery)
	if overdue > overdueAfter {
		f.overdue.Store(int64(overdue))
	}

	for ticket, j := range f.claimed.byTicket {
		claim, ours := inRedis[ticket]
		if ours {
			claim.Update(j.Job)
		}
		switch {
		case j.finished: // the reply to its acknowledgement will show whether it was lost
		case !ours:
			delete(f.claimed.byTicket, ticket)
			j.lost, f.claimed.lost = true, append(f.claimed.lost, j)
			j.Interrupt(dispatch.ErrLeaseLost)
			f.report(jobs.Event{Type: jobs.EventLost, Ref: f.env.Ref(j.Job.ID), Due: j.Job.Due, Attempt: j.Job.Attempts + 1, Worker: f.id})
		case claim.Interrupt:
			j.Interrupt(dispatch.ErrInterrupted)
		}
	}
	for _, l := range f.claimed.loads {
		for _, d := range l.jobs {
			if _, ours := inRedis[d.Ticket]; !ours {
				l.lost = true
			}
			delete(inRedis, d.Ticket)
		}
	}
	for ticket, claim := range inRedis {
		if f.claimed.byTicket[ticket] == nil { // claimed by a call whose reply was lost
			f.claimed.finishUnstarted(run.Release(claim.Stranded(ticket), time.Time{}))
		}
	}
	return nil
}
