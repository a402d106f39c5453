package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A debounced job's number is that of its key, times versionSpan, plus the version in its payload.
const versionSpan = 10

var indexKind = jobs.Define[task]("index.update", jobs.Queue(hookQueue))

// reindex makes a few debounced calls for one key after another, for about span. Many of them come during a run.
func (p *producer) reindex(ctx context.Context, seed uint64, span time.Duration) {
	ways := [][]jobs.Option{
		{jobs.Debounce(0, 0)},
		{jobs.Debounce(20*time.Millisecond, 100*time.Millisecond)},
		{jobs.Debounce(0, 0), jobs.Group("index")},
	}
	var callers sync.WaitGroup
	defer callers.Wait()
	for i, way := range ways {
		callers.Go(func() {
			rng := rand.New(rand.NewPCG(seed, uint64(i)<<48))
			for key, end := i+1, time.Now().Add(span); time.Now().Before(end) && ctx.Err() == nil; key += len(ways) {
				for version := range 2 + rng.IntN(4) {
					t := task{ID: key*versionSpan + version, Takes: time.Duration(rng.Int64N(int64(300 * time.Millisecond))), FailOnce: rng.IntN(5) == 0}
					p.debounce(ctx, t, append([]jobs.Option{jobs.Key(strconv.Itoa(key))}, way...))
					sleep(ctx, time.Duration(rng.Int64N(int64(250*time.Millisecond))))
				}
			}
		})
	}
}

func (p *producer) debounce(ctx context.Context, t task, opts []jobs.Option) {
	p.log.write(line{event: "debounce", job: t.ID})
	insist(ctx, func() error {
		_, err := indexKind.Schedule(ctx, p.client, t, opts...)
		return err
	})
	p.log.write(line{event: "debounced", job: t.ID})
}
