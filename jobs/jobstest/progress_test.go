package jobstest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
)

// runOne schedules one job, whose argument is 0, for a handler.
func runOne(t *testing.T, handle func(context.Context, *jobs.Job[int]) error) (*jobstest.Kit, jobs.Receipt) {
	t.Helper()
	var r jobs.Registry
	kind := jobs.Define[int]("k", jobs.MaxAttempts(3))
	kind.Handle(&r, handle)
	kit := jobstest.New(t, &r, jobstest.Config{})
	receipt, err := kind.Schedule(t.Context(), kit.Client, 0)
	if err != nil {
		t.Fatal(err)
	}
	return kit, receipt
}

func TestOnlyACheckpointThatMovesResetsTheAttempts(t *testing.T) {
	t.Parallel()
	runs := 0
	kit, _ := runOne(t, func(ctx context.Context, j *jobs.Job[int]) error {
		runs++
		// It gets as far as 5. From there on it only goes round in a circle.
		return errors.Join(j.Checkpoint(ctx, j.Args), j.Checkpoint(ctx, -1), j.Checkpoint(ctx, min(j.Args+1, 5)), errors.New("no luck"))
	})
	kit.Advance(24 * time.Hour)
	if dead := kit.Jobs(jobs.Dead); len(dead) != 1 || runs != 5+2 {
		t.Errorf("%d runs, and %d dead jobs", runs, len(dead))
	}
}

func TestAJobThatHasGotPastItsErrorNoLongerShowsIt(t *testing.T) {
	t.Parallel()
	for _, inStep := range []bool{true, false} {
		kit, _ := runOne(t, func(ctx context.Context, j *jobs.Job[int]) (err error) {
			if j.Attempt == 1 && j.LastError == "" {
				err = errors.New("not yet")
			}
			if inStep {
				_, err = jobs.Step(ctx, "charge", func(context.Context) (int, error) { return 0, err })
			}
			if err != nil {
				return err
			}
			return jobs.Sleep(ctx, "rest", 72*time.Hour)
		})
		kit.Advance(time.Hour)
		if job := kit.Scheduled()[0]; job.Error != "" || job.Due.Before(kit.Now().Add(70*time.Hour)) {
			t.Errorf("in a step: %t; the job is %+v", inStep, job)
		}
	}
}

func TestAResultExpiresByTheKitsClock(t *testing.T) {
	t.Parallel()
	kit, receipt := runOne(t, func(ctx context.Context, _ *jobs.Job[int]) error { return jobs.SetResult(ctx, 7) })
	kit.Advance(59 * time.Minute)
	if got, err := jobs.Await[int](t.Context(), kit.Client, receipt); got != 7 || err != nil {
		t.Errorf("within the hour: got %d, %v", got, err)
	}
	kit.Advance(time.Minute)
	if got, err := jobs.Await[int](t.Context(), kit.Client, receipt); !errors.Is(err, jobs.ErrOutcomeGone) {
		t.Errorf("after the hour: got %d, %v", got, err)
	}
}

func TestNoTickStartsBesideASlowOneAfterARunByHand(t *testing.T) {
	t.Parallel()
	var (
		r    jobs.Registry
		keys []string
	)
	kind := jobs.Define[int]("k")
	kind.Handle(&r, func(_ context.Context, j *jobs.Job[int]) error {
		if len(keys) > 0 && j.Key == keys[0] {
			return nil
		}
		if keys = append(keys, j.Key); len(keys) == 1 {
			return jobs.Snooze(10*time.Minute + time.Second)
		}
		return nil
	})
	kit := jobstest.New(t, &r, jobstest.Config{Start: time.Date(2050, 1, 1, 0, 0, 30, 0, time.UTC)})
	_, err := kind.SetCron(t.Context(), kit.Client, jobs.Cron{Name: "c", Spec: "* * * * *", SkipOverlap: true}, 0)
	kit.Advance(time.Minute)
	_, _, runErr := kit.Client.RunCron(t.Context(), "", "c", "")
	if kit.Advance(9 * time.Minute); len(keys) != 2 || err != nil || runErr != nil {
		t.Errorf("while the first was unfinished %q ran, %v, %v", keys, err, runErr)
	}
	if kit.Advance(2 * time.Minute); len(keys) != 3 {
		t.Errorf("afterwards %q ran", keys)
	}
}
