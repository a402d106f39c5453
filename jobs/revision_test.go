package jobs_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func TestARevisionGuardsAChange(t *testing.T) {
	t.Parallel()
	for _, state := range []jobs.State{jobs.Scheduled, jobs.Ready, jobs.Processing, jobs.Dead} {
		t.Run(string(state), func(t *testing.T) {
			f := setup(t)
			f.fill(state, 2)
			replaced, kept := f.get(keyOf(0)), f.get(keyOf(1))
			must(note.ScheduleIn(f.ctx, f.c, time.Hour, "new", jobs.Key(replaced.Key), jobs.Replace()))
			if got := must(f.c.Cancel(f.ctx, replaced.Ref, jobs.CancelIf(replaced.Revision))); got != (jobs.CancelResult{Changed: true}) {
				t.Errorf("cancel: %+v", got)
			}
			if got := must(f.c.RescheduleIn(f.ctx, replaced.Ref, 0, jobs.Force(), jobs.RescheduleIf(replaced.Revision))); got != (jobs.RescheduleResult{Changed: true}) {
				t.Errorf("reschedule: %+v", got)
			}
			if now := f.get(replaced.Key); now.State != jobs.Scheduled || now.Args != "new" {
				t.Errorf("the new job is %+v", now)
			}
			if got := must(f.c.Cancel(f.ctx, kept.Ref, jobs.CancelIf(kept.Revision))); got.Was != state || got.Changed {
				t.Errorf("cancel of an unchanged job: %+v", got)
			}
			// An empty revision is a mistake, and not the absence of a guard.
			if _, err := f.c.Cancel(f.ctx, replaced.Ref, jobs.CancelIf("")); !errors.Is(err, jobs.ErrInvalid) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestOfCallsWithOneRevisionOneHasAnEffect(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Dead, 1)
	job := f.get(keyOf(0))
	cron := must(note.SetCron(f.ctx, f.c, jobs.Cron{Name: "yearly", Spec: "@yearly", SkipOverlap: true}, "report", jobs.Group("g")))
	var (
		callers       sync.WaitGroup
		retries, runs atomic.Int32
	)
	for range 20 {
		callers.Go(func() {
			if must(f.c.RescheduleIn(f.ctx, job.Ref, 0, jobs.RescheduleIf(job.Revision))).Rescheduled {
				retries.Add(1)
			}
			if _, made, err := f.c.RunCron(f.ctx, "", cron.Name, cron.Revision); must(made, err) {
				runs.Add(1)
			}
		})
	}
	callers.Wait()
	if retries.Load() != 1 || runs.Load() != 1 || f.count(jobs.Ready) != 2 {
		t.Errorf("%d retries and %d runs made %d jobs ready", retries.Load(), runs.Load(), f.count(jobs.Ready))
	}

	ref, made, err := f.c.RunCron(f.ctx, "", cron.Name, "")
	if extra := f.get(must(ref, err).Key); !made || extra.Args != "report" || extra.Group != "g" {
		t.Errorf("without a revision, it made %+v", extra)
	}
	if after, _, err := admin.New(f.c).Cron(f.ctx, "", cron.Name); !must(after, err).Next[0].Equal(cron.Next[0]) {
		t.Errorf("the next tick went from %v to %v", cron.Next[0], after.Next[0])
	}
	if !must(admin.New(f.c).RemoveCronIf(f.ctx, "", cron.Name, cron.Revision)) {
		t.Error("jobs that it made kept it from being removed")
	}
}
