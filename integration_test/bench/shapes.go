package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/integration_test/internal/proxy"
)

// bulkRate is a low guess at how fast dueq loads jobs in bulk.
const bulkRate = 50_000

// measureShapes drains dueq under loads unlike the plain one.
func (b *bench) measureShapes() {
	slow, err := proxy.Start(b.redis.Addr())
	check(err)
	defer slow.Close()
	slow.Delay(time.Millisecond)

	shapes := []struct {
		name   string
		task   workload.Task
		rounds int
	}{
		{"Plain", workload.Task{Jobs: b.jobs, Parallel: 50}, 3},
		{"Concurrency 5,000, handlers sleep 50 to 150 ms", workload.Task{Jobs: b.jobs, Parallel: 5000, SleepMin: 50, SleepMax: 150}, 3},
		{"64 KiB payloads", workload.Task{Jobs: b.jobs / 20, Parallel: 50, Bytes: 64 << 10}, 3},
		{"100 queues", workload.Task{Jobs: b.jobs, Parallel: 50, Queues: 100}, 3},
		{"1 ms of added network delay", workload.Task{Jobs: b.jobs / 2, Parallel: 50, Addr: slow.Addr()}, 3},
		{"Ten times as many due at once", workload.Task{Jobs: 10 * b.jobs, Parallel: 50}, 1},
	}
	rows := [][]string{{"Drain", "Jobs/s", "Redis CPU per job, µs", "The same to schedule it", "Longest script, ms", "Worker's peak memory, MB"}}
	for _, shape := range shapes {
		progress("shape: %s", shape.name)
		var rate, cpu, scheduling, longest, peak []float64
		for range min(shape.rounds, b.rounds) {
			t := shape.task
			t.System = "dueq"
			loading := t
			loading.Addr, loading.Parallel, loading.Bulk = "", 2, true
			var before float64
			reset := func() { b.redis.reset(); before = b.redis.cpu() }
			reset()
			b.load(loading, bulkRate/float64(1+t.Bytes/2000), reset)
			scheduling = append(scheduling, (b.redis.cpu()-before)/float64(t.Jobs))
			b.redis.slowest()
			r, used := b.drain(t)
			rate, cpu, longest, peak = append(rate, r.rate()), append(cpu, used), append(longest, b.redis.slowest()), append(peak, r.peakMB)
		}
		rows = append(rows, []string{
			shape.name, figure(median(rate)), figure(median(cpu)), figure(median(scheduling)), figure(quantile(longest, 1)), figure(median(peak)),
		})
	}
	printTable(rows)

	b.redis.reset()
	before := b.redis.number("used_memory")
	b.do(workload.Task{System: "dueq", Verb: "schedule", Jobs: b.jobs, Parallel: 50, Delay: time.Hour.Milliseconds(), Generated: true})
	fmt.Printf("\nRedis bytes per scheduled job with a generated key: %s\n", figure((b.redis.number("used_memory")-before)/float64(b.jobs)))
}

// measureIdle counts the requests of one mover and one worker on one queue that has nothing due.
func (b *bench) measureIdle() {
	rows := [][]string{{"Idle, concurrency", "Requests a second"}}
	for _, concurrency := range []int{10, 5000} {
		progress("idle: concurrency %d", concurrency)
		b.redis.reset()
		t := workload.Task{Addr: b.redis.Addr(), Parallel: concurrency}
		ctx, stop := context.WithCancel(b.ctx)
		var (
			running sync.WaitGroup
			err     error
		)
		running.Go(func() { err = workload.WorkDueq(ctx, &t, func(workload.Order) {}) })
		time.Sleep(time.Second)
		rate := b.redis.requestsPerSecond(10 * time.Second)
		stop()
		running.Wait()
		check(err)
		rows = append(rows, []string{figure(float64(concurrency)), figure(rate)})
	}
	printTable(rows)
}
