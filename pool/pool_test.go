package pool_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func succeed(context.Context, *jobs.Job[order]) error { return nil }

func TestJobsRunOnceAndNeverEarly(t *testing.T) {
	s := newShop(t)
	const n = 600
	var runs [n]atomic.Int32
	start := time.Now()
	due := func(i int) time.Time { return start.Add(time.Duration(i) * 777 * time.Microsecond) }
	closeOrder.Handle(&s.registry, func(_ context.Context, j *jobs.Job[order]) error {
		i, _ := strconv.Atoi(j.Args.ID)
		if early := time.Until(due(i)); early > 0 {
			t.Errorf("job %d ran %s early", i, early)
		}
		runs[i].Add(1)
		return nil
	})
	stops := []func(){s.start(pool.Config{WithMover: true}), s.start(pool.Config{WithMover: true, Concurrency: 250})}
	entries := make([]jobs.Entry[order], n)
	for i := range entries {
		entries[i] = jobs.Entry[order]{Args: order{ID: strconv.Itoa(i)}, At: due(i)}
	}
	if _, err := closeOrder.ScheduleMany(t.Context(), s.client, entries); err != nil {
		t.Fatal(err)
	}
	s.await(jobs.EventDone, n)
	for _, stop := range stops {
		stop()
	}
	for i := range runs {
		if got := runs[i].Load(); got != 1 {
			t.Errorf("job %d ran %d times", i, got)
		}
	}
	want := []string{s.namespace + ":queues", s.namespace + ":{default}:history", s.namespace + ":{default}:meta"}
	ofMover := func(key string) bool { // which it may have written by now
		return key == s.namespace+":{default}:samples" || key == s.namespace+":{default}:history:long"
	}
	if got := slices.DeleteFunc(testredis.Keys(t, s.namespace), ofMover); !slices.Equal(got, want) {
		t.Errorf("keys left: %q, want %q", got, want)
	}
}

func TestEachQueueHasItsOwnConcurrency(t *testing.T) {
	s := newShop(t)
	release := make(chan struct{})
	defer close(release)
	var started atomic.Int32
	for _, queue := range []string{"small", "large"} {
		kind := jobs.Define[order]("wait", jobs.Queue(queue))
		kind.Handle(&s.registry, func(context.Context, *jobs.Job[order]) error {
			started.Add(1)
			<-release
			return nil
		})
		if _, err := kind.ScheduleMany(t.Context(), s.client, make([]jobs.Entry[order], 400)); err != nil {
			t.Fatal(err)
		}
	}
	s.start(pool.Config{Concurrency: 2, QueueConcurrency: map[string]int{"large": 330}})
	testredis.Eventually(t, "all workers are busy", func() bool { return started.Load() >= 332 })
	queues, err := admin.New(s.client).Queues(t.Context())
	if err != nil || queues[0].Processing != 330 || queues[0].Ready != 70 || queues[1].Processing != 2 || queues[1].Ready != 398 {
		t.Errorf("queues = %+v, %v", queues, err)
	}
}

func TestNoJobWaitsInABusyPool(t *testing.T) {
	s := newShop(t)
	var together sync.WaitGroup
	together.Add(4)
	closeOrder.Handle(&s.registry, func(context.Context, *jobs.Job[order]) error {
		together.Done()
		together.Wait()
		return nil
	})
	for range 4 {
		s.start(pool.Config{Concurrency: 1})
	}
	for i := range 4 {
		s.schedule(strconv.Itoa(i), 0)
	}
	s.await(jobs.EventDone, 4)
}

func TestAHandlerOutlastsTheLease(t *testing.T) {
	s := newShop(t)
	var runs atomic.Int32
	closeOrder.Handle(&s.registry, func(ctx context.Context, _ *jobs.Job[order]) error {
		runs.Add(1)
		time.Sleep(5 * time.Second)
		return ctx.Err()
	})
	s.start(pool.Config{WithMover: true, Lease: 2 * time.Second})
	s.schedule("1", 0)
	s.await(jobs.EventDone, 1)
	if runs.Load() != 1 {
		t.Errorf("%d runs, want 1", runs.Load())
	}
}

func TestMiddlewareWrapsInOrderAndPatternsComeLast(t *testing.T) {
	s := newShop(t)
	var trace []string
	for _, name := range []string{"outer", "inner"} {
		s.registry.Use(func(next jobs.Handler) jobs.Handler {
			return func(ctx context.Context, j *jobs.Job[[]byte]) error {
				trace = append(trace, name)
				return next(ctx, j)
			}
		})
	}
	s.registry.HandleMatch("order.*", func(_ context.Context, j *jobs.Job[[]byte]) error {
		trace = append(trace, "match "+j.Kind)
		return nil
	})
	closeOrder.Handle(&s.registry, func(_ context.Context, j *jobs.Job[order]) error {
		trace = append(trace, "own "+j.Headers["tenant"])
		return nil
	})
	s.schedule("1", 0, jobs.Header("tenant", "a"))
	if _, err := s.client.Schedule(t.Context(), jobs.Request{Ref: jobs.Ref{Kind: "order.ship"}}); err != nil {
		t.Fatal(err)
	}
	s.start(pool.Config{Concurrency: 1})
	s.await(jobs.EventDone, 2)
	if want := []string{"outer", "inner", "own a", "outer", "inner", "match order.ship"}; !slices.Equal(trace, want) {
		t.Errorf("trace = %q, want %q", trace, want)
	}
}

func TestWarnsWhenNoMoverLeads(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, succeed)
	s.schedule("1", 50*time.Millisecond)
	s.start(pool.Config{Lease: time.Second})
	testredis.Eventually(t, "the warning", func() bool { return s.logged("no mover leads") })
}

func TestBadSettingsAreRefused(t *testing.T) {
	s := newShop(t)
	var empty, twice, badOption jobs.Registry
	closeOrder.Handle(&s.registry, succeed)
	closeOrder.Handle(&twice, succeed)
	closeOrder.Handle(&twice, succeed)
	jobs.Define[order]("x", jobs.Timeout(-1)).Handle(&badOption, succeed)
	for want, c := range map[string]struct {
		r   *jobs.Registry
		cfg pool.Config
	}{
		"no handlers":  {&empty, pool.Config{}},
		"two handlers": {&twice, pool.Config{}},
		"timeout":      {&badOption, pool.Config{}},
		"concurrency":  {&s.registry, pool.Config{Concurrency: -1}},
		"lease":        {&s.registry, pool.Config{Lease: time.Millisecond}},
		"brace":        {&s.registry, pool.Config{Queues: []string{"{a}"}}},
		"spelling":     {&s.registry, pool.Config{QueueConcurrency: map[string]int{"other": 1}}},
	} {
		if err := pool.Run(t.Context(), s.client, c.r, c.cfg); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
}
