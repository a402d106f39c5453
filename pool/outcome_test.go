package pool_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

var errDeclined = errors.New("declined")

func TestOutcomes(t *testing.T) {
	t.Parallel()
	type handler = func(context.Context, *jobs.Job[order]) error
	returns := func(err error) handler { return func(context.Context, *jobs.Job[order]) error { return err } }
	for name, c := range map[string]struct {
		handle   handler
		event    jobs.EventType
		state    jobs.State
		attempts int
		text     string
		in       time.Duration // the most until the next run; the least is 4/5 of it
	}{
		"done":        {succeed, jobs.EventDone, "", 0, "", 0},
		"error":       {returns(errDeclined), jobs.EventFailed, jobs.Scheduled, 1, "declined", time.Hour},
		"retry after": {returns(jobs.RetryAfter(9*time.Hour, errDeclined)), jobs.EventFailed, jobs.Scheduled, 1, "declined", 9 * time.Hour},
		"snooze":      {returns(jobs.Snooze(9 * time.Hour)), jobs.EventSnoozed, jobs.Scheduled, 0, "", 9 * time.Hour},
		"permanent":   {returns(fmt.Errorf("card: %w", jobs.Permanent(errDeclined))), jobs.EventDead, jobs.Dead, 1, "card: declined", 0},
		"panic": {
			func(context.Context, *jobs.Job[order]) error { panic("oops") },
			jobs.EventFailed, jobs.Scheduled, 1, "panic: oops", time.Hour,
		},
		"goexit": {
			func(context.Context, *jobs.Job[order]) error { runtime.Goexit(); return nil },
			jobs.EventFailed, jobs.Scheduled, 1, "Goexit", time.Hour,
		},
		"timeout": {
			func(ctx context.Context, _ *jobs.Job[order]) error { <-ctx.Done(); return ctx.Err() },
			jobs.EventFailed, jobs.Scheduled, 1, "timed out after 300ms", time.Hour,
		},
		"successor too large": {
			func(_ context.Context, j *jobs.Job[order]) error {
				return j.Again(0, order{ID: strings.Repeat("x", 1<<20)})
			},
			jobs.EventDead, jobs.Dead, 1, "over the limit", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			closeOrder.Handle(&s.registry, c.handle)
			s.schedule("1", 0)
			s.start(pool.Config{Concurrency: 1, Timeout: 300 * time.Millisecond, MinBackoff: time.Hour})
			e := s.await(c.event, 1)[0]
			if e.Key != "1" || e.Attempt != 1 || e.Start.Before(e.Due) || e.End.Before(e.Start) || (e.Err == nil) != (c.text == "") {
				t.Errorf("event = %+v", e)
			}
			job := s.get("1")
			if job.State != c.state || job.Attempts != c.attempts || !strings.Contains(job.Error, c.text) {
				t.Errorf("job = %+v", job)
			}
			if in := job.Due.Sub(e.End); c.in > 0 && (in < c.in*4/5 || in > c.in+time.Minute) {
				t.Errorf("the next run is in %s, want about %s", in, c.in)
			}
			for past, err := range s.client.History(t.Context(), closeOrder.Ref("1")) {
				if err != nil || past.Type != c.event || past.Worker != e.Worker || past.Start.UnixMilli() != e.Start.UnixMilli() {
					t.Errorf("history = %+v, %v; the hook heard %+v", past, err, e)
				}
			}
			s.schedule("2", 0) // the worker has survived
			s.await(c.event, 2)
		})
	}
}

func TestAttemptsRunOut(t *testing.T) {
	s := newShop(t)
	kind := jobs.Define[order](closeOrder.Name(), jobs.MaxAttempts(3), jobs.Backoff(time.Millisecond, 5*time.Millisecond))
	kind.Handle(&s.registry, func(_ context.Context, j *jobs.Job[order]) error {
		if want := fmt.Sprint("attempt ", j.Attempt-1); j.Attempt > 1 && j.LastError != want {
			t.Errorf("LastError = %q, want %q", j.LastError, want)
		}
		return fmt.Errorf("attempt %d", j.Attempt)
	})
	s.schedule("kind's", 0)
	s.schedule("own", 0, jobs.JobMaxAttempts(5))
	s.start(pool.Config{WithMover: true})
	s.await(jobs.EventDead, 2)
	for key, n := range map[string]int{"kind's": 3, "own": 5} {
		if job := s.get(key); job.Cause != jobs.CauseAttempts || job.Attempts != n || job.Error != fmt.Sprint("attempt ", n) {
			t.Errorf("job = %+v, want dead after %d attempts", job, n)
		}
	}
}

func TestAgainChainsStepsWithPayloadsOfAnySize(t *testing.T) {
	s := newShop(t)
	steps := [][]byte{[]byte("small"), bytes.Repeat([]byte("a"), 5000), bytes.Repeat([]byte("b"), 6000), []byte("last")}
	raw, step := jobs.Define[[]byte]("remind", jobs.Backoff(time.Millisecond, time.Millisecond)), 0
	raw.Handle(&s.registry, func(_ context.Context, j *jobs.Job[[]byte]) error {
		if !bytes.Equal(j.Args, steps[step]) || j.Headers["h"] != "v" {
			t.Errorf("step %d, attempt %d has %.9q and %v", step, j.Attempt, j.Args, j.Headers)
		}
		clear(j.Args) // must not reach the retry
		clear(j.Headers)
		if j.Attempt == 1 {
			return errDeclined
		}
		step++
		if step == len(steps) {
			return nil
		}
		return j.Again(time.Millisecond, steps[step])
	})
	if _, err := raw.ScheduleIn(t.Context(), s.client, 0, steps[0], jobs.Header("h", "v")); err != nil {
		t.Fatal(err)
	}
	s.start(pool.Config{WithMover: true, Concurrency: 1})
	s.await(jobs.EventDone, 1)
	if q := s.queue(); q.Totals[jobs.EventDone] != 4 || q.Totals[jobs.EventFailed] != 4 {
		t.Errorf("totals = %v", q.Totals)
	}
}

func TestNoSuccessorAfterACancel(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, func(ctx context.Context, j *jobs.Job[order]) error {
		if result, err := closeOrder.Cancel(ctx, s.client, j.Key); err != nil || !result.Running {
			t.Errorf("cancel = %+v, %v", result, err)
		}
		return j.Again(0, order{Step: 2})
	})
	s.schedule("1", 0)
	s.start(pool.Config{})
	s.await(jobs.EventDone, 1)
	if s.get("1").State != "" {
		t.Errorf("job = %+v, want none", s.get("1"))
	}
}

func TestInterruptCancelsTheHandler(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, func(ctx context.Context, j *jobs.Job[order]) error {
		if _, err := closeOrder.Cancel(t.Context(), s.client, j.Key, jobs.Interrupt()); err != nil {
			t.Error(err)
		}
		<-ctx.Done()
		return ctx.Err()
	})
	s.schedule("1", 0)
	s.start(pool.Config{})
	if e := s.await(jobs.EventFailed, 1)[0]; !errors.Is(e.Err, context.Canceled) || s.get("1").State != "" {
		t.Errorf("event = %+v, job = %+v", e, s.get("1"))
	}
}

func TestWhatAWorkerCannotTakeIsPutOffForOneThatCan(t *testing.T) {
	t.Parallel()
	for name, register := range map[string]func(*jobs.Registry){
		"no handler": func(r *jobs.Registry) { jobs.Define[order]("other").Handle(r, succeed) },
		"does not decode": func(r *jobs.Registry) {
			jobs.Define[int](closeOrder.Name()).Handle(r, func(context.Context, *jobs.Job[int]) error { return errDeclined })
		},
	} {
		t.Run(name, func(t *testing.T) {
			old := newShop(t)
			register(&old.registry)
			old.schedule("1", 0)
			stop := old.start(pool.Config{WithMover: true, MaxAttempts: 1})
			if e := old.await(jobs.EventPutOff, 3)[2]; !strings.Contains(e.Err.Error(), name) || !old.logged("put off") {
				t.Errorf("event = %+v", e)
			}
			stop()
			newer := joinShop(t, old.namespace)
			closeOrder.Handle(&newer.registry, succeed)
			newer.start(pool.Config{WithMover: true})
			if e := newer.await(jobs.EventDone, 1)[0]; e.Attempt != 1 {
				t.Errorf("attempt = %d, want 1", e.Attempt)
			}
		})
	}
}

// patch changes the stored record of a job.
func (s *shop) patch(key string, change func(record []byte) []byte) {
	hash, field := s.namespace+":{default}:jobs", closeOrder.Name()+"\t"+key
	record, _ := testredis.Do(s, hash, "HGET", hash, field).([]byte)
	testredis.Do(s, hash, "HSET", hash, field, change(record))
}

func TestAJobThatNoWorkerKnowsWaitsForEver(t *testing.T) {
	s := newShop(t)
	jobs.Define[order]("other").Handle(&s.registry, succeed)
	for _, key := range []string{"overdue", "put off"} {
		if _, err := closeOrder.ScheduleAt(t.Context(), s.client, time.Now().Add(-400*24*time.Hour), order{}, jobs.Key(key)); err != nil {
			t.Fatal(err)
		}
	}
	s.patch("put off", func(record []byte) []byte { record[20] = 7 << 3; return record })
	s.start(pool.Config{})
	s.await(jobs.EventPutOff, 2)
	if a, b := s.get("overdue"), s.get("put off"); a.State != jobs.Scheduled || b.State != jobs.Scheduled {
		t.Errorf("jobs = %+v and %+v", a, b)
	}
	s.diagnoses(jobs.SeverityProblem, `"order.close"`)
}

func TestARecordOfANewerFormatIsPutOffUntouched(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, succeed)
	s.schedule("1", 0)
	s.patch("1", func(record []byte) []byte { return append(append([]byte{3}, record[1:23]...), "\xff future"...) })
	s.start(pool.Config{})
	s.await(jobs.EventPutOff, 1)
	s.patch("1", func(record []byte) []byte {
		if record[0] != 3 || string(record[23:]) != "\xff future" {
			t.Errorf("record = %q", record)
		}
		return record
	})
}
