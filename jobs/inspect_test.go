package jobs_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func (f *fixture) explains(key, why string) {
	f.Helper()
	testredis.Eventually(f, "Find says "+why, func() bool {
		found := must(f.c.Find(f.ctx, key)).Jobs
		return len(found) == 1 && strings.Contains(found[0].Why, why)
	})
}

func TestFindExplainsEachState(t *testing.T) {
	t.Parallel()
	for state, why := range map[jobs.State]string{
		jobs.Scheduled: "due in 5", jobs.Ready: "has no worker", jobs.Processing: "running for", jobs.Dead: "dead: Broken",
	} {
		t.Run(string(state), func(t *testing.T) {
			f := setup(t)
			f.fill(state, 1)
			f.explains(keyOf(0), why)
		})
	}
}

func TestFindExplainsWaiting(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Processing, 1)
	must(note.ScheduleIn(f.ctx, f.c, 0, "", jobs.Key("next")))
	f.explains("next", "waits for a free worker")
	must(f.c.Schedule(f.ctx, jobs.Request{Ref: jobs.Ref{Kind: "unknown", Key: "odd"}}))
	f.explains("odd", "has a handler for its kind")
	must(note.ScheduleIn(f.ctx, f.c, 5*time.Millisecond, "", jobs.Key("late")))
	f.explains("late", "no mover leads")
	if q := f.queue(); q.Scheduled != 1 || q.Ready != 2 || q.Processing != 1 || q.Workers != 1 || q.Late <= 0 || q.OldestRunning <= 0 {
		t.Errorf("queue: %+v", q)
	}
	workers := must(admin.New(f.c).Workers(f.ctx))
	if len(workers) != 1 {
		t.Fatalf("workers: %+v", workers)
	}
	if w := workers[0]; w.ID != f.get(keyOf(0)).Worker || w.PID != os.Getpid() || w.Queue != jobs.DefaultQueue ||
		w.Concurrency != 1 || w.Processing != 1 || w.Expired || !slices.Equal(w.Kinds, []string{"note"}) {
		t.Errorf("worker: %+v", w)
	}
	if events := must(admin.New(f.c).Recover(f.ctx, false)); len(events) > 0 {
		t.Errorf("recovered from a live pool: %v", events)
	}
}

func TestHistoryTellsWhatBecameOfAKey(t *testing.T) {
	f := setup(t)
	var r jobs.Registry
	note.Handle(&r, func(_ context.Context, j *jobs.Job[string]) error {
		if j.Attempt == 1 {
			return jobs.RetryAfter(time.Hour, errors.New("bank is closed"))
		}
		return nil
	})
	must(note.ScheduleIn(f.ctx, f.c, 0, "", jobs.Key("k")))
	stop := f.work(&r, pool.Config{})
	f.explains("k", "attempt 1 failed")
	must(note.RescheduleIn(f.ctx, f.c, "k", 0))
	testredis.Eventually(t, "the job is done", func() bool { return f.queue().Totals[jobs.EventDone] == 1 })
	must(f.c.Schedule(f.ctx, jobs.Request{Ref: jobs.Ref{Kind: "unknown", Key: "odd"}}))
	f.explains("odd", "put off")
	stop()

	past := collect(f.c.History(f.ctx, jobs.Ref{Kind: "note"}))
	if len(past) != 2 {
		t.Fatalf("history: %+v", past)
	}
	if e := past[0]; e.Type != jobs.EventDone || e.Attempt != 2 || e.Worker == "" || e.Start.Before(e.Due) || e.End.Before(e.Start) {
		t.Errorf("newest: %+v", e)
	}
	if e := past[1]; e.Type != jobs.EventFailed || e.Err == nil || e.Err.Error() != "bank is closed" {
		t.Errorf("oldest: %+v", e)
	}

	other := jobs.Define[string]("other", jobs.Queue("elsewhere"))
	must(other.ScheduleIn(f.ctx, f.c, time.Hour, "", jobs.Key("k")))
	f.explains("k", "due in")
	f.await(past[0].End)
	must(other.Cancel(f.ctx, f.c, "k"))
	if found := must(f.c.Find(f.ctx, "k")); len(found.Jobs) != 0 || len(found.History) != 3 || found.History[0].Type != jobs.EventCancelled {
		t.Errorf("found %+v", found)
	}
}
