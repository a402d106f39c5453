package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// measureLimits runs a mover and three workers on a backlog that a pause or a rate holds back.
func (b *bench) measureLimits() {
	rows := [][]string{{"Three workers and a backlog", "Rate used, %", "Most starts in any second", "Requests a second"}}
	for _, perSecond := range []int{0, 5, 100, 5000} {
		progress("limits: %d a second", perSecond)
		starts, requests := b.holdBack(perSecond)
		row := []string{"Paused", "–", figure(float64(mostWithin(starts, time.Second))), figure(requests)}
		if n := len(starts); perSecond > 0 {
			row[0] = fmt.Sprintf("At %s a second", figure(float64(perSecond)))
			row[1] = figure(100 * float64(n-1) / starts[n-1].Sub(starts[0]).Seconds() / float64(perSecond))
		}
		rows = append(rows, row)
	}
	printTable(rows)
}

// holdBack returns when handlers started, in order, and the requests a second.
func (b *bench) holdBack(perSecond int) (starts []time.Time, requests float64) {
	b.redis.reset()
	c, kinds, err := (&workload.Task{Addr: b.redis.Addr()}).OpenDueq()
	check(err)
	defer c.Close()
	kind := kinds[0]
	if perSecond == 0 {
		check(c.Pause(b.ctx, kind.Queue()))
	} else {
		check(c.SetRate(b.ctx, kind.Queue(), jobs.Rate{Starts: perSecond, Per: time.Second}))
	}
	_, err = kind.ScheduleMany(b.ctx, c, make([]jobs.Entry[workload.Order], 1000+10*perSecond))
	check(err)

	var (
		mu      sync.Mutex
		r       jobs.Registry
		workers errgroup.Group
	)
	kind.Handle(&r, func(context.Context, *jobs.Job[workload.Order]) error {
		mu.Lock()
		defer mu.Unlock()
		starts = append(starts, time.Now())
		return nil
	})
	ctx, stop := context.WithCancel(b.ctx)
	for i := range 3 {
		workers.Go(func() error { return pool.Run(ctx, c, &r, pool.Config{WithMover: i == 0}) })
	}
	time.Sleep(time.Second)
	requests = b.redis.requestsPerSecond(5 * time.Second)
	stop()
	check(workers.Wait())
	return starts, requests
}

func mostWithin(times []time.Time, window time.Duration) (most int) {
	for i, from := range times {
		n, _ := slices.BinarySearchFunc(times[i:], from.Add(window), time.Time.Compare)
		most = max(most, n)
	}
	return most
}
