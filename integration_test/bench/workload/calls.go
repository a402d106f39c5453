package workload

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// calls makes n calls from the task's callers, at its rate.
func (t *Task) calls(n int, call func(i int) error) (Result, error) {
	var (
		g       errgroup.Group
		next    atomic.Int64
		slowest = make([]time.Duration, t.Parallel)
		offsets = t.arrivals(n)
		start   = time.Now()
	)
	for caller := range t.Parallel {
		g.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if t.Rate > 0 {
					time.Sleep(time.Until(start.Add(offsets[i])))
				}
				began := time.Since(start)
				if err := call(i); err != nil {
					return err
				}
				slowest[caller] = max(slowest[caller], time.Since(start)-began)
			}
			return nil
		})
	}
	err := g.Wait()
	r := Result{Seconds: time.Since(start).Seconds()}
	for _, d := range slowest {
		r.Slowest = max(r.Slowest, d.Seconds()*1000)
	}
	return r, err
}

// arrivals returns how long after the start each of n calls is made, or nil for a task without a rate.
func (t *Task) arrivals(n int) []time.Duration {
	if t.Rate == 0 {
		return nil
	}
	random := rand.New(rand.NewPCG(1, 2)) // a fixed seed gives every system the same arrivals
	offsets := make([]time.Duration, n)
	for i := 1; i < n; i++ {
		gap := float64(time.Second) / float64(t.Rate)
		if t.Poisson {
			gap *= random.ExpFloat64()
		}
		offsets[i] = offsets[i-1] + time.Duration(gap)
	}
	return offsets
}
