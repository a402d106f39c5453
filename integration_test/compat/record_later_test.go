package compat

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

const decade = 10 * 365 * 24 * time.Hour

// fillParts leaves a queue with parts and limits. A later version must look for each key in the same part.
func fillParts(t *testing.T, c *jobs.Client) {
	t.Helper()
	const queue = "renewals{4}"
	ctx, renew := store.WithActor(t.Context(), "support"), jobs.Define[int]("renew", jobs.Queue(queue))
	for i := range 12 {
		_, err := renew.ScheduleIn(ctx, c, decade, i, jobs.Key(fmt.Sprint("客户 ", i)), jobs.JobTimeout(90*time.Second))
		must(t, err)
	}
	_, moveErr := renew.RescheduleIn(ctx, c, "客户 0", 2*decade)
	_, cancelErr := renew.Cancel(ctx, c, "客户 1")
	_, cronErr := renew.SetCron(ctx, c, jobs.Cron{Name: "paused", Spec: "@every 2s"}, 0, jobs.JobTimeout(time.Minute))
	_, pauseErr := admin.New(c).PauseCron(ctx, queue, "paused", true)
	must(t, errors.Join(moveErr, cancelErr, cronErr, pauseErr, c.SetCapacity(ctx, queue, 4000), c.SetSlack(ctx, queue, 50*time.Millisecond)))
}

// fillByRunning leaves a dead job that holds its line, a wait for several signals, gathered calls and a renamed kind.
func fillByRunning(t *testing.T, c *jobs.Client) {
	t.Helper()
	const queue = "billing"
	var (
		ctx, stop = context.WithCancel(t.Context())
		r         jobs.Registry
		charge    = jobs.Define[string]("charge", jobs.Queue(queue), jobs.Formerly(queue, "pay"))
		digest    = jobs.Define[[]int]("digest", jobs.Queue(queue))
	)
	defer stop()
	charge.Handle(&r, func(ctx context.Context, j *jobs.Job[string]) error {
		if j.Group != "" {
			return jobs.Permanent(errors.New("declined"))
		}
		_, err := jobs.WaitAny(ctx, "day 1", decade, jobs.DefineSignal[int]("paid"), jobs.DefineSignal[int]("cancelled"))
		return err
	})
	schedule := func(key string, options ...jobs.Option) {
		_, err := charge.Schedule(ctx, c, key, append(options, jobs.Key(key))...)
		must(t, err)
	}
	_, err := jobs.Define[string]("pay", jobs.Queue(queue)).ScheduleIn(ctx, c, decade, "old name", jobs.Key("old name"))
	must(t, err)
	schedule("dead: holds its line", jobs.Group("a"), jobs.Ordered())
	schedule("behind a dead job", jobs.Group("a"), jobs.Ordered())
	schedule("dead: lets its line go on", jobs.Group("b"), jobs.Ordered(), jobs.SkipDead())
	schedule("waits for any")
	for item := range 3 {
		_, err := digest.Schedule(ctx, c, []int{item}, jobs.Key("gathers"), jobs.Debounce(decade, 0), jobs.Gather())
		must(t, err)
	}

	var running sync.WaitGroup
	running.Go(func() {
		if err := pool.Run(ctx, c, &r, pool.Config{}); err != nil {
			t.Error(err)
		}
	})
	testredis.Eventually(t, "two jobs are dead, and one waits", func() bool {
		q, err := admin.New(c).Queue(ctx, queue)
		return err == nil && q.Dead == 2 && q.Scheduled == 3
	})
	stop()
	running.Wait()
}
