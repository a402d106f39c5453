package jobstest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
)

const day = 24 * time.Hour

var shipped = jobs.DefineSignal[string]("shipped")

// A flow is a kit with one job, whose handler notes what it does and on which day.
type flow struct {
	*testing.T
	*jobstest.Kit
	start time.Time
	notes []string
}

func newFlow(t *testing.T, handle func(context.Context, *flow) error, opts ...jobs.Option) *flow {
	t.Parallel()
	var r jobs.Registry
	f := &flow{T: t, Kit: jobstest.New(t, &r, jobstest.Config{})}
	f.start = f.Now()
	jobs.Define[string]("step", jobs.MaxAttempts(3)).Handle(&r, func(ctx context.Context, _ *jobs.Job[string]) error { return handle(ctx, f) })
	if _, err := step.Schedule(t.Context(), f.Client, "", append(opts, jobs.Key("1"))...); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *flow) note(what string) {
	f.notes = append(f.notes, fmt.Sprintf("day %d: %s", f.Now().Sub(f.start)/day, what))
}

func (f *flow) ship(want jobs.SignalResult) {
	f.Helper()
	if got, err := shipped.Send(f.Context(), f.Client, step.Ref("1"), "parcel"); got != want || err != nil {
		f.Errorf("the signal is %q, want %q: %v", got, want, err)
	}
}

func (f *flow) ends(want ...string) {
	f.Helper()
	f.Advance(30 * day)
	if diff := cmp.Diff(want, f.notes); diff != "" || len(f.Jobs("")) > 0 {
		f.Errorf("%d jobs are left, and (-want +got):\n%s", len(f.Jobs("")), diff)
	}
}

func (f *flow) job() jobs.Info {
	f.Helper()
	info, found, err := f.Client.Get(f.Context(), step.Ref("1"))
	if !found || err != nil {
		f.Fatalf("found: %t, %v", found, err)
	}
	return info
}

func fulfil(ctx context.Context, f *flow) error {
	charge, err := jobs.Step(ctx, "charge", func(context.Context) (string, error) { f.note("charge"); return "ch_1", nil })
	if err != nil {
		return err
	}
	parcel, came, err := shipped.Wait(ctx, 3*day)
	if err != nil {
		return err
	}
	if !came {
		f.note("refund " + charge)
		return nil
	}
	if err := jobs.Sleep(ctx, "before the review", 7*day); err != nil {
		return err
	}
	f.note("review " + parcel)
	return nil
}

func TestAnOrderTakesTenDays(t *testing.T) {
	f := newFlow(t, fulfil, jobs.StartWithin(time.Hour))
	f.Advance(3*day - time.Millisecond)
	if j := f.job(); j.State != jobs.Scheduled || j.WaitsFor != "shipped" || j.Attempts != 0 || len(j.Saved) != 2 {
		t.Errorf("the parked job is %+v", j)
	}
	f.ship(jobs.SignalKept)
	f.ship(jobs.SignalDuplicate)
	f.ends("day 0: charge", "day 9: review parcel")
	f.ship(jobs.SignalNoJob)
}

func TestAnEarlySignalCounts(t *testing.T) {
	f := newFlow(t, fulfil)
	f.ship(jobs.SignalKept)
	f.ends("day 0: charge", "day 7: review parcel")
}

func TestAParcelThatNeverComesIsRefunded(t *testing.T) {
	newFlow(t, fulfil).ends("day 0: charge", "day 3: refund ch_1")
}

func TestATimeoutIsSavedToo(t *testing.T) {
	f := newFlow(t, func(ctx context.Context, f *flow) error {
		_, came, err := shipped.Wait(ctx, day)
		if err = errors.Join(err, jobs.Sleep(ctx, "rest", day)); err == nil {
			f.note(fmt.Sprint("came: ", came))
		}
		return err
	})
	f.Advance(day)
	f.ship(jobs.SignalTooLate)
	f.ends("day 2: came: false")
}

func TestAHandlerThatSwallowsTheErrorIsParkedAllTheSame(t *testing.T) {
	newFlow(t, func(ctx context.Context, f *flow) error {
		_ = jobs.Sleep(ctx, "rest", 2*day)
		_, _ = jobs.Step(ctx, "next", func(context.Context) (int, error) { f.note("next"); return 0, nil })
		return nil
	}).ends("day 2: next")
}

func TestEachSavedStepGivesNewAttempts(t *testing.T) {
	failures := map[int]int{}
	newFlow(t, func(ctx context.Context, f *flow) error {
		for i := range 3 {
			_, err := jobs.Step(ctx, fmt.Sprint(i), func(context.Context) (int, error) {
				failures[i]++
				if failures[i] <= 2 {
					return 0, errors.New("not yet")
				}
				f.note(fmt.Sprint(i))
				return i, nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	}).ends("day 0: 0", "day 0: 1", "day 0: 2")
}

func TestStepsSurviveDeathAndRestoreButNotAgain(t *testing.T) {
	runs := 0
	f := newFlow(t, func(ctx context.Context, f *flow) error {
		_, err := jobs.Step(ctx, "once", func(context.Context) (int, error) { f.note("step"); return 0, nil })
		f.note("end")
		runs++
		switch {
		case err != nil:
			return err
		case runs == 1:
			return jobs.Permanent(errors.New("no"))
		case runs == 2:
			return (&jobs.Job[string]{}).Again(day, "")
		}
		return nil
	})
	f.Advance(time.Second)
	dead := f.job()
	_, cancelErr := f.Client.Cancel(t.Context(), dead.Ref)
	_, restoreErr := f.Client.Restore(t.Context(), []jobs.Info{dead}, jobs.RestoreConfig{})
	_, retryErr := f.Client.RescheduleIn(t.Context(), dead.Ref, 0)
	if err := errors.Join(cancelErr, restoreErr, retryErr); err != nil {
		t.Fatal(err)
	}
	f.ends("day 0: step", "day 0: end", "day 0: end", "day 1: step", "day 1: end")
}

func TestAValueThatNoLongerDecodesPutsTheJobOff(t *testing.T) {
	deploy := "old"
	f := newFlow(t, func(ctx context.Context, f *flow) (err error) {
		if deploy == "old" {
			_, err = jobs.Step(ctx, "charge", func(context.Context) (string, error) { f.note("charge"); return "ch_1", nil })
		} else {
			_, err = jobs.Step(ctx, "charge", func(context.Context) (struct{ ID int }, error) { panic("it was saved") })
		}
		return errors.Join(err, jobs.Sleep(ctx, "rest", time.Hour))
	})
	f.Advance(time.Minute)
	deploy = "new"
	f.Advance(2 * time.Hour)
	if j := f.job(); j.State != jobs.Scheduled || j.Attempts != 0 || !strings.Contains(j.Error, `"charge"`) {
		t.Errorf("the job is %+v, want it put off", j)
	}
	deploy = "old"
	f.ends("day 0: charge")
}

func TestPastALimitNothingIsHalfSaved(t *testing.T) {
	t.Parallel()
	save := func(ctx context.Context, name string, size int) error {
		_, err := jobs.Step(ctx, name, func(context.Context) ([]byte, error) { return make([]byte, size), nil })
		return err
	}
	for want, test := range map[string]struct {
		saved  int
		handle func(context.Context, *flow) error
	}{
		"limit of 1000 steps": {1000, func(ctx context.Context, _ *flow) (err error) {
			for i := 0; err == nil; i++ {
				err = save(ctx, fmt.Sprint(i), 0)
			}
			return err
		}},
		"limit of 1048576 bytes": {1, func(ctx context.Context, _ *flow) error { return errors.Join(save(ctx, "a", 1<<20), save(ctx, "b", 1)) }},
		"limit of 65536":         {0, func(ctx context.Context, _ *flow) error { return jobs.SetResult(ctx, make([]byte, 1<<16+1)) }},
		"comes twice":            {1, func(ctx context.Context, _ *flow) error { return errors.Join(save(ctx, "a", 1), save(ctx, "a", 1)) }},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFlow(t, test.handle)
			f.Advance(day)
			if j := f.job(); j.State != jobs.Dead || !strings.Contains(j.Error, want) || len(j.Saved) != test.saved {
				t.Errorf("the job is %s with %d steps and the error %q", j.State, len(j.Saved), j.Error)
			}
		})
	}
}

func TestADebouncedJobIsRefusedItsStepsBeforeTheirWork(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(context.Context, *jobs.Job[int]) error{
		"step": func(ctx context.Context, _ *jobs.Job[int]) error {
			_, err := jobs.Step(ctx, "a", func(context.Context) (int, error) { return 0, errors.New("the work was done") })
			return err
		},
		"sleep":      func(ctx context.Context, _ *jobs.Job[int]) error { return jobs.Sleep(ctx, "a", time.Second) },
		"checkpoint": func(ctx context.Context, j *jobs.Job[int]) error { return j.Checkpoint(ctx, 1) },
	} {
		var r jobs.Registry
		kind, kit := jobs.Define[int]("reindex"), jobstest.New(t, &r, jobstest.Config{})
		kind.Handle(&r, save)
		if _, err := kind.Schedule(t.Context(), kit.Client, 0, jobs.Key("k"), jobs.Debounce(0, 0)); err != nil {
			t.Fatal(err)
		}
		if events := kit.Drain(); len(events) != 1 || events[0].Type != jobs.EventDead || !strings.Contains(events[0].Err.Error(), "a debounced job cannot") {
			t.Errorf("%s: got %+v, want a death that says why", name, events)
		}
	}
}
