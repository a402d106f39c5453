package pool_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// fullOnly starts a batch only when it has size jobs.
func fullOnly(size int) jobs.BatchConfig { return jobs.BatchConfig{Size: size, Wait: 20 * time.Minute} }

func (s *shop) scheduleNow(keys ...string) {
	s.Helper()
	for _, key := range keys {
		s.schedule(key, 0)
	}
}

// watchJoins returns a channel with the key of each job that is about to join a batch.
func (s *shop) watchJoins() <-chan string {
	keys := make(chan string, 100)
	s.registry.Use(func(next jobs.Handler) jobs.Handler {
		return func(ctx context.Context, j *jobs.Job[[]byte]) error {
			keys <- j.Key
			return next(ctx, j)
		}
	})
	return keys
}

func TestBatchesAboveTheDefaultConcurrencyFill(t *testing.T) {
	s := newShop(t)
	joins := s.watchJoins()
	closeOrder.HandleBatch(&s.registry, fullOnly(25), func(_ context.Context, b *jobs.Batch[order]) error {
		if len(b.Jobs) != 25 || !slices.IsSortedFunc(b.Jobs, func(x, y *jobs.Job[order]) int { return x.Due.Compare(y.Due) }) {
			t.Errorf("a batch of %d jobs, or out of order", len(b.Jobs))
		}
		return nil
	})
	for i := range 75 {
		s.schedule(strconv.Itoa(i), 0)
	}
	s.start(pool.Config{})
	s.await(jobs.EventDone, 75)
	if len(joins) != 75 {
		t.Errorf("the middleware saw %d jobs", len(joins))
	}
}

func TestEachJobOfABatchHasItsOwnOutcome(t *testing.T) {
	s := newShop(t)
	closeOrder.HandleBatch(&s.registry, fullOnly(6), func(_ context.Context, b *jobs.Batch[order]) error {
		for _, j := range b.Jobs {
			if outcome, own := map[string]error{
				"done": nil, "dead": jobs.Permanent(errors.New("no such order")), "snoozed": jobs.Snooze(time.Hour),
				"again": j.Again(time.Hour, order{Step: 2}), "later": jobs.RetryAfter(time.Hour, errors.New("busy")),
			}[j.Args.ID]; own {
				b.SetOutcome(j, outcome)
			}
		}
		return errors.New("the rest")
	})
	if _, err := jobs.Define[string](closeOrder.Name()).ScheduleIn(t.Context(), s.client, 0, "no order", jobs.Key("undecodable")); err != nil {
		t.Fatal(err)
	}
	s.scheduleNow("done", "dead", "snoozed", "again", "later", "rest")
	s.start(pool.Config{})
	for what, key := range map[jobs.EventType]string{
		jobs.EventDone: "done", jobs.EventDead: "dead", jobs.EventSnoozed: "snoozed", jobs.EventAgain: "again", jobs.EventPutOff: "undecodable",
	} {
		if heard := s.await(what, 1); len(heard) != 1 || heard[0].Key != key {
			t.Errorf("%s: %+v", what, heard)
		}
	}
	s.await(jobs.EventFailed, 2)
	if later, rest := s.get("later"), s.get("rest"); later.Error != "busy" || time.Until(later.Due) < time.Minute || rest.Error != "the rest" {
		t.Errorf("later = %+v, rest = %+v", later, rest)
	}
}

func TestABatchThatGoesWrongFailsTheJobsWithoutAnOutcome(t *testing.T) {
	t.Parallel()
	for reason, goWrong := range map[string]func(*jobs.Batch[order]){
		"panic: boom":      func(*jobs.Batch[order]) { panic("boom") },
		"Goexit":           func(*jobs.Batch[order]) { runtime.Goexit() },
		"not in the batch": func(b *jobs.Batch[order]) { b.SetOutcome(new(*b.Jobs[1]), errors.New("failed")) },
	} {
		t.Run(reason, func(t *testing.T) {
			s := newShop(t)
			closeOrder.HandleBatch(&s.registry, fullOnly(3), func(_ context.Context, b *jobs.Batch[order]) error {
				b.SetOutcome(b.Jobs[0], nil)
				goWrong(b)
				return nil
			})
			s.scheduleNow("1", "2", "3")
			s.start(pool.Config{})
			s.await(jobs.EventDone, 1)
			for _, e := range s.await(jobs.EventFailed, 2) {
				if !strings.Contains(e.Err.Error(), reason) {
					t.Errorf("error = %v", e.Err)
				}
			}
			stacks := slices.DeleteFunc(s.logs.AllEntries(), func(e *logrus.Entry) bool {
				stack, _ := e.Data["stack"].(string)
				return !strings.Contains(stack, "batch_test.go")
			})
			if want := strings.Count(reason, "panic"); len(stacks) != want {
				t.Errorf("logged %d stacks, want %d", len(stacks), want)
			}
		})
	}
}

func TestAnInterruptedJobLeavesAFormingBatch(t *testing.T) {
	s := newShop(t)
	joins := s.watchJoins()
	closeOrder.HandleBatch(&s.registry, fullOnly(3), func(ctx context.Context, b *jobs.Batch[order]) error {
		if slices.ContainsFunc(b.Jobs, func(j *jobs.Job[order]) bool { return j.Key == "paid" }) {
			t.Error("the interrupted job ran")
		}
		return ctx.Err()
	})
	s.start(pool.Config{})
	for _, key := range []string{"paid", "1"} {
		s.schedule(key, 0)
		<-joins
	}
	if _, err := closeOrder.Cancel(t.Context(), s.client, "paid", jobs.Interrupt()); err != nil {
		t.Fatal(err)
	}
	s.await(jobs.EventFailed, 1)
	s.scheduleNow("2", "3")
	s.await(jobs.EventDone, 3)
}

func TestAnInterruptDoesNotEndARunningBatch(t *testing.T) {
	s := newShop(t)
	started, interrupted := make(chan struct{}), make(chan struct{})
	s.registry.Use(func(next jobs.Handler) jobs.Handler {
		return func(ctx context.Context, j *jobs.Job[[]byte]) error {
			if j.Key == "paid" {
				context.AfterFunc(ctx, func() { close(interrupted) })
			}
			return next(ctx, j)
		}
	})
	closeOrder.HandleBatch(&s.registry, fullOnly(2), func(ctx context.Context, _ *jobs.Batch[order]) error {
		close(started)
		<-interrupted
		return errors.Join(s.client.Ping(ctx), ctx.Err())
	})
	s.scheduleNow("paid", "unpaid")
	s.start(pool.Config{})
	<-started
	if _, err := closeOrder.Cancel(t.Context(), s.client, "paid", jobs.Interrupt()); err != nil {
		t.Fatal(err)
	}
	s.await(jobs.EventDone, 2)
}

func TestATimeoutEndsABatchThatStartedUnfilled(t *testing.T) {
	s := newShop(t)
	closeOrder.HandleBatch(&s.registry, jobs.BatchConfig{Wait: 10 * time.Millisecond}, func(ctx context.Context, _ *jobs.Batch[order]) error {
		<-ctx.Done()
		return ctx.Err()
	})
	s.scheduleNow("1", "2")
	s.start(pool.Config{Timeout: 200 * time.Millisecond})
	for _, e := range s.await(jobs.EventFailed, 2) {
		if !errors.Is(e.Err, context.DeadlineExceeded) || !strings.Contains(e.Err.Error(), "timed out") {
			t.Errorf("error = %v", e.Err)
		}
	}
}

func TestAStopStartsAFormingBatchAndThenCancelsIt(t *testing.T) {
	s := newShop(t)
	joins, started, abort := s.watchJoins(), make(chan struct{}, 2), make(chan struct{})
	closeOrder.HandleBatch(&s.registry, fullOnly(5), func(ctx context.Context, b *jobs.Batch[order]) error {
		for range b.Jobs {
			started <- struct{}{}
		}
		<-ctx.Done()
		return ctx.Err()
	})
	s.scheduleNow("1", "2")
	stop := s.start(pool.Config{Abort: abort})
	_, _ = <-joins, <-joins
	go func() {
		_, _ = <-started, <-started
		close(abort)
	}()
	stop()
	s.await(jobs.EventReleased, 2)
	if j := s.get("2"); j.State != jobs.Ready || j.Attempts != 0 {
		t.Errorf("after the stop: %+v", j)
	}
}

func TestBatchSettingsThatCannotWorkAreRefused(t *testing.T) {
	s := newShop(t)
	for want, c := range map[string]struct {
		batch jobs.BatchConfig
		pool  pool.Config
	}{
		"give 100 or more":    {pool: pool.Config{Concurrency: 99}},
		`the queue "other"`:   {pool: pool.Config{Concurrency: 99, Queues: []string{"other"}}},
		"give a shorter wait": {batch: jobs.BatchConfig{Wait: time.Hour}},
		"give 1 to 10000":     {batch: jobs.BatchConfig{Size: 10_001}},
		"give a positive one": {batch: jobs.BatchConfig{Wait: -1}},
	} {
		var r jobs.Registry
		closeOrder.HandleBatch(&r, c.batch, func(context.Context, *jobs.Batch[order]) error { return nil })
		if err := pool.Run(t.Context(), s.client, &r, c.pool); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
