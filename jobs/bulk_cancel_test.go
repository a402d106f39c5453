package jobs_test

import (
	"context"
	"errors"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestCancelAllTakesJobsThatKeepRetrying(t *testing.T) {
	for name, filter := range map[string]jobs.Filter{"by kind": {Kind: "*"}, "by error": {Error: "declined"}} {
		t.Run(name, func(t *testing.T) {
			const n = 600
			f := setup(t)
			f.fill(jobs.Ready, n)
			var r jobs.Registry
			jobs.Define[string](note.Name(), jobs.MaxAttempts(60_000)).Handle(&r, func(context.Context, *jobs.Job[string]) error {
				return jobs.RetryAfter(0, errors.New("declined"))
			})
			stop := f.work(&r, pool.Config{Concurrency: 50, WithMover: true})
			testredis.Eventually(t, "every job has failed", func() bool {
				failed := map[string]bool{}
				for _, j := range collect(f.c.All(f.ctx, jobs.Filter{Error: "declined"})) {
					failed[j.Key] = true
				}
				return len(failed) == n
			})
			got := must(f.c.CancelAll(f.ctx, filter))
			stop()
			if left := len(collect(f.c.All(f.ctx, jobs.Filter{}))); got != n || left != 0 {
				t.Errorf("cancelled %d and left %d, want %d and 0", got, left, n)
			}
		})
	}
}
