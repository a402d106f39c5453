package demo

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

var (
	fulfilOrder = jobs.Define[order]("order.fulfil", jobs.Queue("fulfilment"))
	shipped     = jobs.DefineSignal[string]("shipped")
)

// deliver follows one order from its charge to its review.
func (s *shop) deliver(ctx context.Context) error {
	s.chapter("One more order is paid. A single handler charges it, waits for its parcel, and later asks for a review.")
	s.hire(ctx, func(r *jobs.Registry) { fulfilOrder.Handle(r, s.fulfil) })
	o := order{ID: "1042", Item: "a bicycle"}
	receipt, err := fulfilOrder.Schedule(ctx, s.client, o, jobs.Key(o.ID))
	if err != nil {
		return err
	}
	wait.Sleep(ctx, 2*customerPace, nil)
	s.tell("the warehouse signals that %s is shipped", o.Item)
	if _, err := shipped.Send(ctx, s.client, receipt.Ref, "parcel 7"); err != nil {
		return err
	}
	result, err := jobs.Await[string](ctx, s.client, receipt)
	if err == nil {
		s.tell("order %s ends with the result %q", o.ID, result)
	}
	return err
}

func (s *shop) fulfil(ctx context.Context, j *jobs.Job[order]) error {
	charge, err := jobs.Step(ctx, "charge", func(context.Context) (string, error) {
		s.note(func(l *ledger) { l.charges++ })
		s.tell("order %s is charged, and then waits without a worker", j.Args.ID)
		return "charge 1", nil
	})
	if err != nil {
		return err
	}
	parcel, came, err := shipped.Wait(ctx, 72*time.Hour)
	if err != nil {
		return err
	}
	if !came {
		return jobs.SetResult(ctx, charge+" refunded")
	}
	if err := jobs.Sleep(ctx, "before the review", 2*customerPace); err != nil {
		return err
	}
	return jobs.SetResult(ctx, "review of "+parcel+" asked for")
}
