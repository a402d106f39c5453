package jobs_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestRetryAllRetriesAFailingJobOnce(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Scheduled, 1500)
	// Jobs that the filter leaves out, so that the queue's count does not end the walk.
	for i := range 50 {
		must(note.ScheduleIn(f.ctx, f.c, time.Hour, "", jobs.Key("other"+keyOf(i))))
	}
	var r jobs.Registry
	note.Handle(&r, func(context.Context, *jobs.Job[string]) error {
		return jobs.RetryAfter(2*time.Hour, errors.New("still broken"))
	})
	f.work(&r, pool.Config{Concurrency: 100, WithMover: true})
	testredis.Eventually(t, "the worker is there", func() bool { return f.queue().Workers == 1 })
	if got := must(f.c.RetryAll(f.ctx, jobs.Filter{State: jobs.Scheduled, KeyPrefix: "k"})); got != 1500 {
		t.Errorf("retried %d", got)
	}
}
