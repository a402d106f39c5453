package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const latenessSamples = 5000

// measureWork runs the task's jobs, and returns once the worker has acknowledged them and stopped.
func (s system) measureWork(t *Task) (Result, error) {
	samples := min(t.Jobs, latenessSamples)
	if t.AllLateness {
		samples = t.Jobs
	}
	shortest, longest := time.Duration(t.SleepMin)*time.Millisecond, time.Duration(t.SleepMax)*time.Millisecond
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var (
		started     atomic.Int64
		first, last atomic.Int64
		lateness    = make([]float64, samples)
	)
	err := s.work(ctx, t, func(o Order) {
		n, now := int(started.Add(1)), time.Now().UnixMicro()
		if n <= len(lateness) {
			lateness[n-1] = float64(now-o.Due*1000) / 1000
		}
		switch n {
		case 1:
			first.Store(now)
		case t.Jobs:
			last.Store(now)
			stop()
		}
		if longest > 0 {
			time.Sleep(shortest + rand.N(longest-shortest+1))
		}
	})
	if n := int(started.Load()); err == nil && n != t.Jobs {
		err = fmt.Errorf("%d jobs ran, not %d", n, t.Jobs)
	}
	return Result{Seconds: float64(last.Load()-first.Load()) / 1e6, Lateness: lateness}, err
}
