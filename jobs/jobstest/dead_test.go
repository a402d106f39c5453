package jobstest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/jobs"
)

func die() error { return jobs.Permanent(errors.New("no")) }

func TestADeadOrderedJobHoldsItsLineUntilSomebodyActs(t *testing.T) {
	for action, want := range map[string][]string{
		"retry":  {"0s paid", "0s other", "2400h0m0s paid", "2400h0m0s refunded"},
		"cancel": {"0s paid", "0s other", "2400h0m0s refunded"},
	} {
		t.Run(action, func(t *testing.T) {
			s := newStage(t)
			s.scripts["paid"] = []func() error{die}
			s.add("paid", 0, jobs.Group("1042"), jobs.Ordered())
			s.add("refunded", 0, jobs.Group("1042"), jobs.Ordered())
			s.add("other", 0, jobs.Group("1043"), jobs.Ordered())
			s.Advance(100 * day)
			if got := s.add("paid", 0, jobs.Group("1042"), jobs.Ordered()).Status; got != jobs.Duplicate {
				t.Errorf("a repeated event is %s", got)
			}
			var err error
			if action == "retry" {
				_, err = s.Client.RetryAll(t.Context(), jobs.Filter{})
			} else {
				_, err = step.Cancel(t.Context(), s.Client, "paid")
			}
			s.must(err)
			s.plays(want...)
		})
	}
}

func TestADeadJobWithStepsKeepsItsKeyAndItsSignals(t *testing.T) {
	broken := true
	f := newFlow(t, func(ctx context.Context, f *flow) error {
		if _, err := jobs.Step(ctx, "charge", func(context.Context) (int, error) { f.note("charged"); return 1, nil }); err != nil {
			return err
		} else if broken {
			return die()
		}
		parcel, _, err := shipped.Wait(ctx, day)
		f.note(parcel)
		return err
	})
	f.Drain()
	if r, err := step.Schedule(t.Context(), f.Client, "", jobs.Key("1")); r.Status != jobs.Duplicate {
		t.Errorf("a repeated event got %+v, %v", r, err)
	}
	f.ship(jobs.SignalKept)
	broken = false
	_, err := f.Client.RetryAll(t.Context(), jobs.Filter{})
	testkit.Must(t, err)
	f.ends("day 0: charged", "day 0: parcel")
}

func TestOnlyADeadJobWithNothingToKeepGivesUpItsKey(t *testing.T) {
	s := newStage(t)
	s.scripts["plain"], s.scripts["unique"] = []func() error{die}, []func() error{die}
	s.add("plain", 0)
	s.add("unique", 0, jobs.UniqueFor(time.Hour))
	s.Drain()
	if plain, unique := s.add("plain", 0).Status, s.add("unique", 0).Status; plain != jobs.Replaced || unique != jobs.Duplicate {
		t.Errorf("got %s and %s", plain, unique)
	}
}
