package pool

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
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
	f.mustReconcile, f.reconcileAt = false, time.Now().Add(f.renewEvery())
	if overdue > overdueAfter {
		f.overdue.Store(int64(overdue))
	}

	for ticket, r := range f.held {
		holding, ours := inRedis[ticket]
		if ours {
			holding.Update(r.job)
		}
		switch {
		case r.finished: // its acknowledgement will tell
		case !ours:
			delete(f.held, ticket)
			r.lost, f.lost = true, append(f.lost, r)
			r.ctx.cancel()
			f.report(jobs.Event{Type: jobs.EventLost, Ref: f.ref(r.job.ID), Due: r.job.Due, Attempt: r.job.Attempts + 1, Worker: f.id})
		case holding.Interrupt:
			r.ctx.cancel()
		}
	}
	for ticket, holding := range inRedis {
		if f.held[ticket] == nil { // claimed by a call whose reply was lost
			f.settle(holding.Stranded(ticket), store.Ack{Outcome: record.Released}, nil)
		}
	}
	return nil
}
