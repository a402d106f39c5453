package topology

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

func TestJobsRunAcrossARotation(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t, "--requirepass", "admin")
	var token atomic.Pointer[string]
	cfg := jobs.Config{Credentials: func(context.Context) (string, string, error) { return "", *token.Load(), nil }}
	if _, err := jobs.Open(t.Context(), "redis://app:fixed@"+s.Addr(), cfg); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("with two passwords: got %v, want ErrInvalid", err)
	}
	rotate := func(next string) {
		s.Do(t, "ACL", "SETUSER", "app", "on", "resetpass", ">"+next, "allkeys", "allchannels", "+@all")
		token.Store(&next)
		s.Do(t, "CLIENT", "KILL", "USER", "app")
		s.Do(t, "DEL", "dueq:leader")
	}
	rotate("first")

	var (
		c, kind = open(t, "redis://app:@"+s.Addr(), cfg), jobs.Define[int64]("k")
		r       jobs.Registry
		latest  atomic.Int64
		running sync.WaitGroup
	)
	kind.Handle(&r, func(_ context.Context, j *jobs.Job[int64]) error { latest.Store(j.Args); return nil })
	t.Cleanup(running.Wait)
	running.Go(func() { _ = pool.Run(t.Context(), c, &r, pool.Config{WithMover: true}) })
	for n := int64(1); n <= 2; n++ {
		if _, err := kind.ScheduleIn(t.Context(), c, 50*time.Millisecond, n); err != nil {
			t.Fatal(err)
		}
		testredis.Eventually(t, "the job runs, and the mover leads", func() bool { return latest.Load() == n && s.Do(t, "GET", "dueq:leader") != nil })
		if n == 1 {
			rotate("second")
		}
	}
}

func TestAPoolStopsWhileAMoverWaitsForRedis(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	s.Kill()
	var (
		c       = open(t, s.URL(), jobs.Config{Timeout: 100 * time.Millisecond})
		r       jobs.Registry
		running sync.WaitGroup
		stopped atomic.Bool
	)
	jobs.Define[int]("k").Handle(&r, func(context.Context, *jobs.Job[int]) error { return nil })
	t.Cleanup(running.Wait)
	running.Go(func() { _ = mover.Run(t.Context(), c, mover.Config{}) })
	running.Go(func() {
		// Of two pools in a row, the second surely starts after the mover.
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			_ = pool.Run(ctx, c, &r, pool.Config{DrainTimeout: 100 * time.Millisecond})
			cancel()
		}
		stopped.Store(true)
	})
	testredis.Eventually(t, "the pools stop", stopped.Load)
}
