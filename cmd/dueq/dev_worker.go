package main

import (
	"context"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

const (
	findQueuesEvery = 200 * time.Millisecond
	payloadWidth    = 200
)

// printJobs starts a pool for each queue as the queue appears. The pools print their jobs, until
// ctx ends.
func (a *app) printJobs(ctx context.Context, c *jobs.Client, observe func(jobs.Event)) {
	var printing sync.Mutex
	show := func(_ context.Context, j *jobs.Job[[]byte]) error {
		payload := ""
		if len(j.Args) > 0 {
			payload = ": " + shorten(textfmt.ReadableJSON(string(j.Args)), payloadWidth)
		}
		printing.Lock()
		defer printing.Unlock()
		say(a.stdout, "%s  %s, %s late%s", j.Start.Local().Format("15:04:05.000"), jobName(j.Ref), textfmt.FormatDuration(j.Start.Sub(j.Due)), payload)
		return nil
	}

	var pools sync.WaitGroup
	defer pools.Wait()
	ticker := time.NewTicker(findQueuesEvery)
	defer ticker.Stop()
	for served := map[string]bool{}; ; {
		for _, queue := range append(queueNames(ctx, c), jobs.DefaultQueue) {
			if served[queue] {
				continue
			}
			served[queue] = true
			var r jobs.Registry
			r.HandleMatch("*", show, jobs.Queue(queue))
			r.OnEvent(observe)
			pools.Go(func() {
				// One at a time, so that jobs are printed in their order.
				if err := pool.Run(ctx, c, &r, pool.Config{Concurrency: 1, Abort: a.abort}); err != nil {
					a.log.WithError(err).Error("a queue gets no worker")
				}
			})
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
