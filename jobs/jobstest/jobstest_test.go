package jobstest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
	"github.com/dueq-go/dueq/pool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	closeOrder = jobs.Define[string]("order.close", jobs.Queue("orders"))
	remind     = jobs.Define[int]("remind", jobs.Queue("mail"))
	noon       = time.Date(2027, 3, 13, 12, 0, 0, 0, time.UTC)
)

// A shop notes what its handlers do, and when.
type shop struct {
	*testing.T
	*jobstest.Kit
	registry jobs.Registry
	notes    []string
}

func newShop(t *testing.T, cfg jobstest.Config) *shop {
	t.Helper()
	t.Parallel()
	s := &shop{T: t}
	cfg.Start = noon
	s.Kit = jobstest.New(t, &s.registry, cfg)
	closeOrder.Handle(&s.registry, func(_ context.Context, j *jobs.Job[string]) error {
		s.note("closed " + j.Args)
		return nil
	})
	return s
}

func (s *shop) note(what string) { s.notes = append(s.notes, fmt.Sprint(s.Now().Sub(noon), " ", what)) }

func (s *shop) want(notes ...string) {
	s.Helper()
	if !slices.Equal(s.notes, notes) {
		s.Fatalf("got %q, want %q", s.notes, notes)
	}
}

func (s *shop) must(err error) {
	s.Helper()
	testkit.Must(s, err)
}

func (s *shop) place(id string, in time.Duration, opts ...jobs.Option) {
	s.Helper()
	_, err := closeOrder.ScheduleIn(s.Context(), s.Client, in, id, append(opts, jobs.Key(id))...)
	s.must(err)
}

func TestAnOrderClosesUnlessItIsPaid(t *testing.T) {
	s := newShop(t, jobstest.Config{})
	s.place("paid", 10*time.Minute)
	s.place("unpaid", 10*time.Minute)
	s.Advance(10*time.Minute - time.Millisecond)
	_, err := closeOrder.Cancel(t.Context(), s.Client, "paid")
	s.must(err)
	if left := s.Scheduled(); len(left) != 1 || left[0].Key != "unpaid" || !left[0].Due.Equal(noon.Add(10*time.Minute)) {
		t.Fatalf("scheduled: %+v", left)
	}
	s.want()
	if events := s.Advance(time.Millisecond); len(events) != 1 || events[0].Type != jobs.EventDone {
		t.Errorf("events: %+v", events)
	}
	s.want("10m0s closed unpaid")
}

func TestNothingRunsUnasked(t *testing.T) {
	s := newShop(t, jobstest.Config{})
	s.place("1", 0)
	_, err := s.Client.Schedule(t.Context(), jobs.Request{Ref: jobs.Ref{Queue: "nobody's", Kind: "k"}})
	s.must(err)
	if ready := s.Jobs(jobs.Ready); len(ready) != 2 {
		t.Fatalf("ready: %+v", ready)
	}
	s.Drain()
	s.want("0s closed 1")
	if left := s.Jobs(""); len(left) != 1 || left[0].Kind != "k" {
		t.Errorf("left: %+v", left)
	}
}

func TestChainsAndRetriesRunAtTheirTimes(t *testing.T) {
	s := newShop(t, jobstest.Config{Pool: pool.Config{MaxAttempts: 2}})
	remind.Handle(&s.registry, func(_ context.Context, j *jobs.Job[int]) error {
		s.note("step " + strconv.Itoa(j.Args))
		if j.Args < 2 {
			s.place("by a handler", 0)
			return j.Again(24*time.Hour, j.Args+1)
		}
		return jobs.RetryAfter(time.Minute, errors.New("bounced"))
	})
	_, err := remind.ScheduleIn(t.Context(), s.Client, time.Hour, 1)
	s.must(err)
	s.Advance(30 * 24 * time.Hour)
	s.want("1h0m0s step 1", "1h0m0s closed by a handler", "25h0m0s step 2", "25h1m0s step 2")
	if dead := s.Jobs(jobs.Dead); len(dead) != 1 || dead[0].Error != "bounced" {
		t.Errorf("dead: %+v", dead)
	}
}

func TestCronGoesThroughDaylightSaving(t *testing.T) {
	s := newShop(t, jobstest.Config{})
	_, err := closeOrder.SetCron(t.Context(), s.Client, jobs.Cron{Name: "nightly", Spec: "30 2 * * *", Zone: "America/New_York"}, "all")
	s.must(err)
	s.Advance(48 * time.Hour)
	s.want("19h0m0s closed all", "42h30m0s closed all")
}

func TestPausesRatesAndDeadlinesGoByTheClock(t *testing.T) {
	s := newShop(t, jobstest.Config{})
	s.must(s.Client.SetRate(t.Context(), "orders", jobs.Rate{Starts: 1, Per: time.Minute, Burst: 2}))
	s.must(s.Client.PauseFor(t.Context(), "orders", 3*time.Hour))
	for _, id := range []string{"1", "2", "3"} {
		s.place(id, 0)
	}
	s.place("expires", 0, jobs.StartWithin(time.Hour))
	s.place("4", 0)
	s.place("urgent", time.Hour, jobs.Urgent())
	s.Advance(4 * time.Hour)
	s.want("3h0m0s closed urgent", "3h0m0s closed 1", "3h1m0s closed 2", "3h2m0s closed 3", "3h3m0s closed 4")

	s.must(s.Client.Pause(t.Context(), "orders"))
	s.place("5", 0)
	if events := s.Advance(365 * 24 * time.Hour); len(events) > 0 {
		t.Errorf("in a pause: %+v", events)
	}
}

func TestBatchesFill(t *testing.T) {
	s := newShop(t, jobstest.Config{})
	remind.HandleBatch(&s.registry, jobs.BatchConfig{Size: 3, Wait: time.Minute}, func(_ context.Context, b *jobs.Batch[int]) error {
		s.note("batch of " + strconv.Itoa(len(b.Jobs)))
		return nil
	})
	_, err := remind.ScheduleMany(t.Context(), s.Client, slices.Repeat([]jobs.Entry[int]{{In: time.Hour}}, 3))
	s.must(err)
	s.Advance(time.Hour)
	s.want("1h0m0s batch of 3")
}

// A doomed test keeps the message that would have failed it.
type doomed struct {
	testing.TB
	message chan string
}

func (d doomed) Fatalf(format string, args ...any) {
	d.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAnEndlessJobFailsTheTest(t *testing.T) {
	t.Parallel()
	var r jobs.Registry
	remind.Handle(&r, func(context.Context, *jobs.Job[int]) error { return jobs.Snooze(0) })
	test := doomed{t, make(chan string, 1)}
	kit := jobstest.New(test, &r, jobstest.Config{})
	if _, err := remind.ScheduleIn(t.Context(), kit.Client, 0, 1); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(test.message)
		kit.Drain()
	}()
	if got := <-test.message; !strings.Contains(got, "no time passing") {
		t.Errorf("got %q", got)
	}
}

// The embedded server's Lua has a smaller stack than Redis's.
func TestABatchOfTheLargestJobsRuns(t *testing.T) {
	s := newShop(t, jobstest.Config{Pool: pool.Config{Concurrency: 250}})
	jobs.Define[int]("large").Handle(&s.registry, func(context.Context, *jobs.Job[int]) error { return nil })
	entries := make([]jobs.Entry[int], 1100)
	for i := range entries {
		entries[i] = jobs.Entry[int]{In: time.Minute, Options: []jobs.Option{jobs.Group(fmt.Sprint(i)), jobs.Tag("1", "2", "3", "4", "5", "6", "7", "8")}}
		if i >= 1000 {
			entries[i].Options = append(entries[i].Options, jobs.Header("h", strings.Repeat("x", 8000)))
		}
	}
	_, err := jobs.Define[int]("large").ScheduleMany(s.Context(), s.Client, entries)
	s.must(err)
	if events := s.Advance(time.Minute); len(events) != len(entries) {
		t.Errorf("%d jobs ran, want %d", len(events), len(entries))
	}
}

func TestAQueueWithPartsRunsOnTheKitsClock(t *testing.T) {
	s := newShop(t, jobstest.Config{Start: noon})
	renew, started := jobs.Define[int]("renew", jobs.Queue("renewals{4}")), map[int]time.Duration{}
	renew.Handle(&s.registry, func(_ context.Context, j *jobs.Job[int]) error {
		started[j.Args] = s.Now().Sub(noon)
		return nil
	})
	for i := range 12 {
		_, err := renew.ScheduleIn(t.Context(), s.Client, time.Duration(1+i/3)*time.Hour, i)
		testkit.Must(t, err)
	}
	if scheduled, events := len(s.Scheduled()), len(s.Advance(24*time.Hour)); scheduled != 12 || events != 12 {
		t.Errorf("%d jobs were scheduled, and %d ran", scheduled, events)
	}
	for i, after := range started {
		if want := time.Duration(1+i/3) * time.Hour; after != want {
			t.Errorf("job %d started after %v, want %v", i, after, want)
		}
	}
}
