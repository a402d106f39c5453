package jobstest_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
)

var step = jobs.Define[string]("step")

// A stage is a shop whose steps note their argument, and then do what their script says for that attempt.
type stage struct {
	*shop
	scripts map[string][]func() error
}

func newStage(t *testing.T) *stage {
	s := &stage{shop: newShop(t, jobstest.Config{}), scripts: map[string][]func() error{}}
	step.Handle(&s.registry, func(_ context.Context, j *jobs.Job[string]) error {
		s.note(j.Args)
		script := s.scripts[j.Args]
		if len(script) == 0 {
			return nil
		}
		s.scripts[j.Args] = script[1:]
		return script[0]()
	})
	return s
}

func (s *stage) add(name string, in time.Duration, opts ...jobs.Option) jobs.Receipt {
	receipt, err := step.ScheduleIn(s.Context(), s.Client, in, name, append([]jobs.Option{jobs.Key(name)}, opts...)...)
	if err != nil {
		s.Error(err)
	}
	return receipt
}

func (s *stage) plays(want ...string) {
	s.Helper()
	s.Advance(24 * time.Hour)
	if diff := cmp.Diff(want, s.notes); diff != "" {
		s.Errorf("(-want +got):\n%s", diff)
	}
}

func failFor(d time.Duration) func() error {
	return func() error { return jobs.RetryAfter(d, errors.New("not yet")) }
}

func TestGroupsTakeTurns(t *testing.T) {
	s := newStage(t)
	for _, name := range []string{"a1", "a2", "a3", "a4", "b1", "b2"} {
		s.add(name, 0, jobs.Group(name[:1]))
	}
	s.add("a urgent", 0, jobs.Group("a"), jobs.Urgent())
	s.add("none1", 0)
	s.add("none2", 0)
	s.add("urgent", 0, jobs.Urgent())
	s.plays("0s urgent", "0s a urgent", "0s b1", "0s none1", "0s a1", "0s b2", "0s none2", "0s a2", "0s a3", "0s a4")
}

func TestAnOrderedLineWaitsForRetriesAndGoesOnAfterAnEnd(t *testing.T) {
	s := newStage(t)
	line := []jobs.Option{jobs.Group("g"), jobs.Ordered()}
	s.scripts["fails"] = []func() error{failFor(time.Minute), func() error { return jobs.Snooze(time.Minute) }}
	s.scripts["dies"] = []func() error{func() error { return jobs.Permanent(errors.New("no")) }}
	s.add("later", time.Hour, line...)
	s.add("soon", time.Second, line...)
	s.add("fails", 0, line...)
	s.add("expires", 0, append(line, jobs.StartWithin(time.Second))...)
	s.add("dies", 0, append(line, jobs.SkipDead())...)
	s.add("unordered", 0, jobs.Group("g"))
	s.add("other", time.Second, jobs.Group("h"), jobs.Ordered())
	s.plays("0s fails", "1s other", "1m0s fails", "2m0s fails", "2m0s dies", "2m0s unordered", "2m0s soon", "1h0m0s later")
}

func TestAnUnorderedRetryHoldsBackOnlyOrderedJobs(t *testing.T) {
	s := newStage(t)
	s.scripts["fails"] = []func() error{failFor(time.Minute)}
	s.add("fails", 0, jobs.Group("g"))
	s.add("passes", 0, jobs.Group("g"))
	s.add("waits", 0, jobs.Group("g"), jobs.Ordered())
	s.plays("0s fails", "0s passes", "1m0s fails", "1m0s waits")
}

func TestEachGroupHasItsOwnRateAndPause(t *testing.T) {
	s := newStage(t)
	err := errors.Join(
		s.Client.SetGroupLimits(s.Context(), "", "", jobs.GroupLimits{Rate: jobs.Rate{Starts: 1, Per: time.Minute}}),
		s.Client.SetGroupLimits(s.Context(), "", "b", jobs.GroupLimits{Rate: jobs.Rate{Starts: 1, Per: time.Second}}),
		s.Client.PauseGroupFor(s.Context(), "", "c", time.Hour),
		s.Client.PauseGroupFor(s.Context(), "", "c", time.Second),
		s.Client.PauseGroup(s.Context(), "", "d"))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a1", "a2", "b1", "b2", "c1", "c2", "d1"} {
		s.add(name, 0, jobs.Group(name[:1]))
	}
	s.plays("0s a1", "0s b1", "1s b2", "1m0s a2", "1h0m0s c1", "1h1m0s c2")
}

func TestDebounceWaitsForQuietButNotBeyondItsBound(t *testing.T) {
	s := newStage(t)
	for _, name := range []string{"v1", "v2", "v3", "v4", "v5"} {
		s.add(name, 0, jobs.Key("k"), jobs.Debounce(5*time.Second, 10*time.Second))
		s.Advance(4 * time.Second)
	}
	s.plays("10s v3", "21s v5")
}

func TestCallsDuringARunLeaveOneFollowUpInPlaceOfItsRetry(t *testing.T) {
	s := newStage(t)
	opts := []jobs.Option{jobs.Key("k"), jobs.Debounce(0, 0)}
	s.scripts["v1"] = []func() error{func() error {
		s.add("v2", 0, opts...)
		s.add("v3", 0, opts...)
		return failFor(time.Minute)()
	}}
	s.add("v1", 0, opts...)
	s.plays("0s v1", "0s v3")
}

func TestAKeyStaysTakenAfterItsJobIsDone(t *testing.T) {
	s := newStage(t)
	opts := []jobs.Option{jobs.Key("k"), jobs.UniqueFor(time.Hour)}
	s.add("first", time.Minute, opts...)
	s.Advance(time.Hour)
	for _, repeat := range []jobs.Receipt{s.add("repeat", 0, opts...), s.add("plain repeat", 0, jobs.Key("k"))} {
		if repeat.Status != jobs.Duplicate || !repeat.TakenUntil.Equal(noon.Add(61*time.Minute)) {
			t.Errorf("a repeat got %+v", repeat)
		}
	}
	if found, err := s.Client.Find(s.Context(), "k"); err != nil || len(found.Taken) != 1 {
		t.Errorf("found %+v and %v, want the taken key", found, err)
	}
	s.Advance(time.Minute)
	s.add("after", 0, opts...)
	s.Drain()
	s.add("replacing", 0, jobs.Key("k"), jobs.Replace())
	s.plays("1m0s first", "1h1m0s after", "1h1m0s replacing")
}

func TestALineSaysWhichSignalItsFirstJobWaitsFor(t *testing.T) {
	t.Parallel()
	var r jobs.Registry
	kind, kit := jobs.Define[int]("fulfil"), jobstest.New(t, &r, jobstest.Config{})
	kind.Handle(&r, func(ctx context.Context, j *jobs.Job[int]) error {
		if !slices.Equal(j.Tags, []string{"sale"}) {
			t.Errorf("the handler sees the tags %q, want sale", j.Tags)
		}
		_, _, err := jobs.DefineSignal[int]("shipped").Wait(ctx, time.Hour)
		return err
	})
	for _, key := range []string{"1", "2"} {
		if _, err := kind.Schedule(t.Context(), kit.Client, 0, jobs.Key(key), jobs.Group("m"), jobs.Ordered(), jobs.Tag("sale")); err != nil {
			t.Fatal(err)
		}
	}
	kit.Drain()
	if g, err := kit.Client.Group(t.Context(), "", "m"); !strings.HasPrefix(g.Why, `waits for fulfil 1, which waits for the signal "shipped"`) {
		t.Errorf("got %q and %v", g.Why, err)
	}
}
