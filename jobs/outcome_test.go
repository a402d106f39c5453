package jobs_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestAPutOffKeepsTheLastError(t *testing.T) {
	for name, restore := range map[string]bool{"in place": false, "restored": true} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			must(note.Schedule(f.ctx, f.c, "", jobs.Key("k")))
			var failing, other jobs.Registry
			note.Handle(&failing, func(context.Context, *jobs.Job[string]) error {
				return jobs.RetryAfter(time.Hour, errors.New("card declined"))
			})
			stop := f.work(&failing, pool.Config{})
			testredis.Eventually(t, "it has failed", func() bool { return f.get("k").Attempts == 1 })
			stop()

			must(note.RescheduleIn(f.ctx, f.c, "k", 0))
			jobs.Define[string]("other").Handle(&other, func(context.Context, *jobs.Job[string]) error { return nil })
			stop = f.work(&other, pool.Config{})
			testredis.Eventually(t, "it says why it is put off", func() bool { return strings.HasPrefix(f.get("k").Error, "no handler") })
			stop()
			if restore {
				must(f.c.Restore(f.ctx, []jobs.Info{f.get("k").Info}, jobs.RestoreConfig{Replace: true}))
			}
			if got := f.get("k").Error; !strings.HasPrefix(got, "no handler") || !strings.HasSuffix(got, "card declined") {
				t.Errorf("Error = %q, want both reasons", got)
			}
			if got := f.drain(1)[0].LastError; got != "card declined" {
				t.Errorf("LastError = %q", got)
			}
		})
	}
}
