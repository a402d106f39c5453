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
	staff     *errgroup.Group // the movers and pools
	recovered chan struct{}   // signalled once a recovery has been told

	mu     sync.Mutex // guards ledger and Out while there is staff
	ledger ledger
}

func newShop(cfg Config, client *jobs.Client, namespace string) *shop {
	return &shop{Config: cfg, client: client, namespace: namespace, opened: time.Now(), recovered: make(chan struct{}, 1), ledger: newLedger()}
}

// play runs the story, and returns once its movers and pools have stopped.
func (s *shop) play(ctx context.Context) error {
	ctx, closeShop := context.WithCancel(ctx)
	defer closeShop()
	s.staff, ctx = errgroup.WithContext(ctx)
	for range 2 {
		s.staff.Go(func() error { return mover.Run(ctx, s.client, mover.Config{OnEvent: s.hear}) })
		s.hire(ctx, func(r *jobs.Registry) { closeOrder.Handle(r, s.closeUnpaid) })
	}
	s.staff.Go(func() error {
		defer closeShop()
		if err := s.tradingDay(ctx); err != nil {
			return err
		}
		if err := s.deliver(ctx); err != nil {
			return err
		}
		return s.badEvening(ctx)
	})
	return s.staff.Wait()
}

// hire starts a pool.
func (s *shop) hire(ctx context.Context, register func(*jobs.Registry)) {
	var r jobs.Registry
	register(&r)
	r.OnEvent(s.hear)
	s.staff.Go(func() error { return pool.Run(ctx, s.client, &r, pool.Config{}) })
}

// tradingDay takes orders, of which every third is paid, and waits for the rest to close.
func (s *shop) tradingDay(ctx context.Context) error {
	s.chapter("The shop opens with two movers and two pools. An order not paid within %v is closed.", timeToPay)
	var ids []string
	for i, item := range basket {
		o := order{ID: fmt.Sprint(1001 + i), Item: item}
		receipt, err := closeOrder.ScheduleIn(ctx, s.client, timeToPay, o, jobs.Key(o.ID))
		if err != nil {
			return err
		}
		s.note(func(l *ledger) { l.due[o.ID] = receipt.Due })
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
		s.note(func(l *ledger) { l.paid[id] = true })
		s.tell("order %s is paid, so its job is cancelled", id)
	}
	return nil
}

func (s *shop) closeUnpaid(_ context.Context, j *jobs.Job[order]) error {
	id := j.Args.ID
	s.note(func(l *ledger) { l.starts[id] = append(l.starts[id], j.Start) })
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

// badEvening kills a worker in the middle of a job, and waits for another to finish that job.
func (s *shop) badEvening(ctx context.Context) error {
	s.chapter("In the evening a worker in another process is to write the sales report.")
	if _, err := salesReport.ScheduleIn(ctx, s.client, 300*time.Millisecond, "sales", jobs.Key(reportKey)); err != nil {
		return err
	}
	if err := s.loseWorker(ctx); err != nil {
		return err
	}
	s.hire(ctx, func(r *jobs.Registry) { salesReport.Handle(r, s.writeReport) })
	return s.awaitEmpty(ctx, salesReport.Queue())
}

func (s *shop) writeReport(context.Context, *jobs.Job[string]) error {
	// The mover's event and this job arrive independently. Wait for the event, to print the story
	// in order.
	select {
	case <-s.recovered:
	case <-time.After(time.Second):
	}
	s.note(func(l *ledger) { l.reports++ })
	s.tell("another worker writes the report")
	return nil
}

func (s *shop) hear(e jobs.Event) {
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

func (s *shop) note(change func(*ledger)) {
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
