package pool_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func (s *shop) must(err error) {
	s.Helper()
	testkit.Must(s, err)
}

// backlog schedules n jobs, due now, and returns their keys.
func (s *shop) backlog(n int) (keys []string) {
	s.Helper()
	entries := make([]jobs.Entry[order], n)
	for i := range entries {
		entries[i].Key = strconv.Itoa(i)
		keys = append(keys, entries[i].Key)
	}
	_, err := closeOrder.ScheduleMany(s.Context(), s.client, entries)
	s.must(err)
	return keys
}

func (s *shop) awaitWorkers(n int) {
	s.Helper()
	testredis.Eventually(s, "the workers", func() bool { return s.queue().Workers == n })
}

func keysOf(events []jobs.Event) (keys []string) {
	for _, e := range events {
		keys = append(keys, e.Key)
	}
	return keys
}

func TestPauseKeepsOrderAndUrgentJobsGoFirst(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, succeed)
	s.start(pool.Config{Concurrency: 1, WithMover: true})
	s.awaitWorkers(1)
	s.must(s.client.Pause(s.Context(), ""))
	s.must(s.client.PauseFor(s.Context(), "", time.Millisecond))

	keys := s.backlog(20)
	s.schedule("code 1", 0, jobs.Urgent())
	s.schedule("code 2", 20*time.Millisecond, jobs.Urgent())
	testredis.Eventually(s, "all to be ready", func() bool { return s.queue().Ready == 22 })
	if q := s.queue(); !q.Paused || !q.Resumes.IsZero() || q.Totals[jobs.EventDone] > 0 {
		t.Fatalf("queue = %+v", q)
	}
	s.must(s.client.Resume(s.Context(), ""))
	if got, want := keysOf(s.await(jobs.EventDone, 22)), append([]string{"code 1", "code 2"}, keys...); !slices.Equal(got, want) {
		t.Errorf("ran %q, want %q", got, want)
	}
}

func TestAHandlerPausesItsQueue(t *testing.T) {
	s := newShop(t)
	const pause = 300 * time.Millisecond
	var refused atomic.Bool
	closeOrder.Handle(&s.registry, func(ctx context.Context, j *jobs.Job[order]) error {
		if refused.Swap(true) {
			return nil
		}
		return errors.Join(s.client.PauseFor(ctx, j.Queue, pause), jobs.Snooze(0))
	})
	s.backlog(3)
	s.start(pool.Config{Concurrency: 1})
	done, first := s.await(jobs.EventDone, 3), s.heard(jobs.EventSnoozed)[0]
	if gap := done[0].Start.Sub(first.Start); gap < pause {
		t.Errorf("the next job started %s after the one that paused the queue", gap)
	}
}

func TestRateHoldsOverPools(t *testing.T) {
	s := newShop(t)
	const interval, burst, n = 20 * time.Millisecond, 3, 40
	closeOrder.Handle(&s.registry, succeed)
	s.must(s.client.SetRate(s.Context(), "", jobs.Rate{Starts: 1, Per: interval, Burst: burst}))
	s.backlog(n - 5)
	for i := range 5 {
		s.schedule("urgent "+strconv.Itoa(i), 0, jobs.Urgent())
	}
	began := s.queue().Now
	for range 3 {
		s.start(pool.Config{})
	}
	done := s.await(jobs.EventDone, n)
	slices.SortFunc(done, func(a, b jobs.Event) int { return a.Start.Compare(b.Start) })
	for i, e := range done {
		// A slow machine can only make a start later, so windows are taken from the beginning.
		if earliest := began.Add(time.Duration(i+1-burst) * interval); e.Start.Before(earliest) {
			t.Fatalf("start %d came %s too soon", i+1, earliest.Sub(e.Start))
		}
	}
}

func TestConcurrencyHoldsOverPoolsAndPassesOn(t *testing.T) {
	s := newShop(t)
	const limit, n = 3, 60
	var running atomic.Int32
	turns := make(chan struct{})
	closeOrder.Handle(&s.registry, func(context.Context, *jobs.Job[order]) error {
		if now := running.Add(1); now > limit {
			t.Errorf("%d run at once", now)
		}
		defer running.Add(-1)
		<-turns
		return nil
	})
	full := func() bool { return running.Load() == limit }
	s.must(s.client.SetConcurrency(s.Context(), "", limit))
	s.backlog(n)
	stopFirst := s.start(pool.Config{})
	testredis.Eventually(s, "the limit to be reached", full)
	s.start(pool.Config{Concurrency: 2})
	s.start(pool.Config{Concurrency: 2})
	s.awaitWorkers(3)

	// A cancelled job's handler still runs, and so still counts.
	_, err := closeOrder.Cancel(s.Context(), s.client, "0")
	s.must(err)
	found, err := s.client.Find(s.Context(), "59")
	s.must(err)
	if !strings.Contains(found.Jobs[0].Why, "limit of 3") {
		t.Errorf("why = %q", found.Jobs[0].Why)
	}
	go stopFirst()
	for range n - limit {
		testredis.Eventually(s, "the limit to be reached again", full)
		turns <- struct{}{}
	}
	close(turns)
	s.await(jobs.EventDone, n)
}

func TestAHeldQueueDoesNotSpin(t *testing.T) {
	t.Parallel()
	for name, hold := range map[string]func(context.Context, *jobs.Client) error{
		"paused": func(ctx context.Context, c *jobs.Client) error { return c.Pause(ctx, "") },
		"rate": func(ctx context.Context, c *jobs.Client) error {
			return c.SetRate(ctx, "", jobs.Rate{Starts: 1, Per: time.Hour})
		},
		"concurrency": func(ctx context.Context, c *jobs.Client) error { return c.SetConcurrency(ctx, "", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testredis.Start(t)
			s := shopAt(t, server.URL(), "dueq")
			closeOrder.Handle(&s.registry, func(context.Context, *jobs.Job[order]) error { <-t.Context().Done(); return nil })
			s.must(hold(s.Context(), s.client))
			s.start(pool.Config{})
			s.start(pool.Config{})
			s.awaitWorkers(2)
			server.Do(t, "CONFIG", "RESETSTAT")
			began := time.Now()
			s.backlog(100)
			time.Sleep(500 * time.Millisecond) // the time in which nothing is to happen

			stats, _ := server.Do(t, "INFO", "commandstats").([]byte)
			_, rest, _ := strings.Cut(string(stats), "cmdstat_evalsha:calls=")
			calls, err := strconv.Atoi(strings.Split(rest, ",")[0])
			s.must(err)
			if float64(calls) > 12+4*time.Since(began).Seconds() {
				t.Errorf("%d scripts ran in %s", calls, time.Since(began))
			}
		})
	}
}

func TestAJobExpiresRatherThanStartLate(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, func(_ context.Context, j *jobs.Job[order]) error {
		switch j.Key {
		case "retried":
			return jobs.RetryAfter(time.Until(j.Due.Add(time.Second+10*time.Millisecond)), errors.New("busy"))
		case "broken":
			return jobs.Permanent(errors.New("broken"))
		}
		return nil
	})
	s.must(s.client.SetRate(s.Context(), "", jobs.Rate{Starts: 1, Per: time.Hour, Burst: 4})) // expired jobs use none of it
	s.schedule("over", 0, jobs.StartBy(time.Now().Add(-time.Minute)))
	s.schedule("in time", 0, jobs.StartWithin(time.Hour))
	s.schedule("broken", 0)
	s.schedule("retried", 0, jobs.StartWithin(time.Second))
	s.start(pool.Config{WithMover: true})
	s.await(jobs.EventDead, 3)
	s.await(jobs.EventDone, 1)
	for _, key := range []string{"over", "retried"} {
		if j := s.get(key); j.Cause != jobs.CauseExpired || !strings.Contains(j.Error, "deadline") {
			t.Errorf("job = %+v", j)
		}
	}

	s.must(s.client.Pause(s.Context(), ""))
	if n, err := s.client.RetryAll(s.Context(), jobs.Filter{}); n != 1 || err != nil {
		t.Errorf("retried %d, %v; want only the broken one", n, err)
	}
	_, err := closeOrder.RescheduleIn(s.Context(), s.client, "over", 0)
	s.must(err)
	if !s.get("over").StartBy.IsZero() {
		t.Error("a job that was retried by name keeps the deadline it has passed")
	}
}

func TestAnUrgentJobStaysUrgent(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, func(_ context.Context, j *jobs.Job[order]) error {
		if j.Attempt == 1 {
			return jobs.RetryAfter(0, errors.New("busy"))
		}
		return j.Again(time.Hour, order{Step: 2})
	})
	s.start(pool.Config{})
	s.awaitWorkers(1)
	s.schedule("code", 0, jobs.Urgent(), jobs.StartWithin(time.Minute))
	s.await(jobs.EventAgain, 1)
	if j := s.get("code"); !j.Urgent || j.State != jobs.Scheduled || !j.StartBy.IsZero() {
		t.Errorf("the successor = %+v", j)
	}
}
