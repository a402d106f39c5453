package pool_test

import (
	"context"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestAStopWaitsThenPutsTheRestBack(t *testing.T) {
	s := newShop(t)
	stopping, release := make(chan struct{}), make(chan struct{})
	closeOrder.Handle(&s.registry, func(ctx context.Context, j *jobs.Job[order]) error {
		switch j.Key {
		case "finishes":
			<-stopping
			time.Sleep(100 * time.Millisecond)
		case "heeds":
			<-ctx.Done()
		default:
			<-release
		}
		return ctx.Err()
	})
	for _, key := range []string{"finishes", "heeds", "ignores", "waits"} {
		s.schedule(key, 0)
	}
	stop := s.start(pool.Config{Concurrency: 3, DrainTimeout: 2 * time.Second})
	testredis.Eventually(t, "three run", func() bool { return s.queue().Processing == 3 })
	close(stopping)
	stop()

	if q := s.queue(); q.Ready != 2 || q.Processing != 1 || q.Totals[jobs.EventDone] != 1 || q.Totals[jobs.EventReleased] != 1 {
		t.Errorf("queue = %+v", q)
	}
	if job := s.get("ignores"); job.State != jobs.Processing {
		t.Errorf("job = %+v, want it kept while its handler runs", job)
	}
	close(release)
	testredis.Eventually(t, "the pool has left", func() bool { return s.queue().Workers == 0 })
	for _, key := range []string{"heeds", "ignores"} {
		if job := s.get(key); job.State != jobs.Ready || job.Attempts != 0 || job.Crashes != 0 {
			t.Errorf("job = %+v, want ready with nothing counted", job)
		}
	}
}

func TestAbortStopsWithoutDraining(t *testing.T) {
	s := newShop(t)
	abort := make(chan struct{})
	closeOrder.Handle(&s.registry, func(ctx context.Context, _ *jobs.Job[order]) error {
		close(abort)
		<-ctx.Done()
		return ctx.Err()
	})
	s.schedule("1", 0)
	if err := pool.Run(t.Context(), s.client, &s.registry, pool.Config{WithMover: true, DrainTimeout: time.Hour, Abort: abort}); err != nil {
		t.Fatal(err)
	}
	if job := s.get("1"); job.State != jobs.Ready || job.Attempts != 0 {
		t.Errorf("job = %+v", job)
	}
}
