package demo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

const (
	timeToPay    = 3 * time.Second
	customerPace = 200 * time.Millisecond
	// troubledOrder fails at its first attempt.
	troubledOrder = "1007"
	reportKey     = "today"
)

type order struct{ ID, Item string }

var (
	closeOrder  = jobs.Define[order]("order.close", jobs.Queue("orders"), jobs.Backoff(time.Second, time.Minute))
	salesReport = jobs.Define[string]("report.sales", jobs.Queue("reports"))

	basket = []string{"a kettle", "two mugs", "a teapot", "a lamp", "a doormat", "a clock", "an umbrella", "a radio", "a cactus"}

	errWarehouse = errors.New("the warehouse does not answer")
)

// A shop is the state of one run of the demo.
type shop struct {
	Config
	client    *jobs.Client
	namespace string
	opened    time.Time
	group     *errgroup.Group // the movers and pools
	recovered chan struct{}   // signalled once the recovery has been printed

	mu     sync.Mutex // guards ledger and Out while the movers and pools run
	ledger ledger
}

func newShop(cfg Config, client *jobs.Client, namespace string) *shop {
	return &shop{Config: cfg, client: client, namespace: namespace, opened: time.Now(), recovered: make(chan struct{}, 1), ledger: newLedger()}
}

// play runs the story, and returns once its movers and pools have stopped.
func (s *shop) play(ctx context.Context) error {
	ctx, closeShop := context.WithCancel(ctx)
	defer closeShop()
	s.group, ctx = errgroup.WithContext(ctx)
	for range 2 {
		s.group.Go(func() error { return mover.Run(ctx, s.client, mover.Config{OnEvent: s.onEvent}) })
		s.startPool(ctx, func(r *jobs.Registry) { closeOrder.Handle(r, s.closeUnpaid) })
	}
	s.group.Go(func() error {
		defer closeShop()
		if err := s.takeOrders(ctx); err != nil {
			return err
		}
		if err := s.deliver(ctx); err != nil {
			return err
		}
		return s.crashAndRecover(ctx)
	})
	return s.group.Wait()
}

// startPool starts a pool with the handlers that register adds.
func (s *shop) startPool(ctx context.Context, register func(*jobs.Registry)) {
	var r jobs.Registry
	register(&r)
	r.OnEvent(s.onEvent)
	s.group.Go(func() error { return pool.Run(ctx, s.client, &r, pool.Config{}) })
}

// takeOrders takes orders, of which every third is paid, and waits for the rest to close.
func (s *shop) takeOrders(ctx context.Context) error {
	s.chapter("The shop opens with two movers and two pools. An order not paid within %v is closed.", timeToPay)
	var ids []string
	for i, item := range basket {
		o := order{ID: fmt.Sprint(1001 + i), Item: item}
		receipt, err := closeOrder.ScheduleIn(ctx, s.client, timeToPay, o, jobs.Key(o.ID))
		if err != nil {
			return err
		}
		s.record(func(l *ledger) { l.due[o.ID] = receipt.Due })
		s.tell("order %s is placed: %s", o.ID, o.Item)
		ids = append(ids, o.ID)
		wait.Sleep(ctx, customerPace, nil)
		if i%3 == 2 {
			if err := s.pay(ctx, ids[i-1]); err != nil {
				return err
			}
			wait.Sleep(ctx, customerPace, nil)
		}
	}
	s.chapter("The other customers never pay.")
	return s.awaitEmpty(ctx, closeOrder.Queue())
}

func (s *shop) pay(ctx context.Context, id string) error {
	result, err := closeOrder.Cancel(ctx, s.client, id)
	switch {
	case err != nil:
		return err
	case !result.Found || result.Running: // the machine stalled for the whole time to pay
		s.tell("the payment for order %s comes too late", id)
	default:
		s.record(func(l *ledger) { l.paid[id] = true })
		s.tell("order %s is paid, so its job is cancelled", id)
	}
	return nil
}

func (s *shop) closeUnpaid(_ context.Context, j *jobs.Job[order]) error {
	id := j.Args.ID
	s.record(func(l *ledger) { l.starts[id] = append(l.starts[id], j.Start) })
	switch {
	case id == troubledOrder && j.Attempt == 1:
		return errWarehouse
	case j.Attempt > 1:
		s.tell("order %s is closed at attempt %d", id, j.Attempt)
	default:
		s.tell("order %s is closed, %s after its time", id, textfmt.FormatDuration(j.Start.Sub(j.Due)))
	}
	return nil
}

// crashAndRecover kills a worker in the middle of a job, and waits for another to finish that job.
func (s *shop) crashAndRecover(ctx context.Context) error {
	s.chapter("In the evening a worker in another process is to write the sales report.")
	if _, err := salesReport.ScheduleIn(ctx, s.client, 300*time.Millisecond, "sales", jobs.Key(reportKey)); err != nil {
		return err
	}
	if err := s.killWorker(ctx); err != nil {
		return err
	}
	s.startPool(ctx, func(r *jobs.Registry) { salesReport.Handle(r, s.writeReport) })
	return s.awaitEmpty(ctx, salesReport.Queue())
}

func (s *shop) writeReport(context.Context, *jobs.Job[string]) error {
	// The mover's event and this job arrive independently. Wait for the event, to print the story
	// in order.
	select {
	case <-s.recovered:
	case <-time.After(time.Second):
	}
	s.record(func(l *ledger) { l.reports++ })
	s.tell("another worker writes the report")
	return nil
}

func (s *shop) onEvent(e jobs.Event) {
	switch e.Type {
	case jobs.EventFailed:
		s.tell("order %s cannot be closed (%v), and will be retried", e.Key, e.Err)
	case jobs.EventRecovered:
		s.tell("the dead worker's lease of %v is over, and the mover recovers its job", doomedLease)
		wait.Signal(s.recovered)
	}
}

func (s *shop) awaitEmpty(ctx context.Context, queue string) error {
	for wait.Sleep(ctx, 50*time.Millisecond, nil) {
		if q, err := admin.New(s.client).Queue(ctx, queue); err != nil || q.Scheduled+q.Ready+q.Processing == 0 {
			return err
		}
	}
	return ctx.Err()
}

func (s *shop) record(change func(*ledger)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.ledger)
}

func (s *shop) chapter(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.Out, "\n%s\n", fmt.Sprintf(format, args...))
}

func (s *shop) tell(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.Out, "%6.1fs  %s\n", time.Since(s.opened).Seconds(), fmt.Sprintf(format, args...))
}

var (
	fulfilOrder = jobs.Define[order]("order.fulfil", jobs.Queue("fulfilment"))
	shipped     = jobs.DefineSignal[string]("shipped")
)

// deliver follows one order from its charge to its review.
func (s *shop) deliver(ctx context.Context) error {
	s.chapter("One more order is paid. A single handler charges it, waits for its parcel, and later asks for a review.")
	s.startPool(ctx, func(r *jobs.Registry) { fulfilOrder.Handle(r, s.fulfil) })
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
		s.record(func(l *ledger) { l.charges++ })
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
