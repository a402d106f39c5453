package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/jobs"
)

// measureScale runs dueq with very many queues, very many recurring jobs, and very large payloads.
func (b *bench) measureScale() {
	rows := [][]string{{"Idle queues", "Share of a Redis core, %", "Lateness p99, ms", "A killed worker's job runs again after, s"}}
	for _, n := range []int{b.jobs / 20, b.jobs / 2} {
		progress("scale: %d idle queues", n)
		rows = append(rows, b.idleQueues(n))
	}
	printTable(rows)

	progress("scale: a worker on many queues")
	start, share := b.workerOnQueues(b.jobs / 20)
	fmt.Printf("\nA worker on %s queues has a lease on all after %s s. Idle, it takes %s%% of a Redis core.\n", figure(float64(b.jobs/20)), figure(start), figure(share))
	progress("scale: recurring jobs")
	fmt.Printf("\n%s recurring jobs that share a tick have all fired after %s s.\n", figure(float64(b.jobs/2)), figure(b.sharedTick(b.jobs/2)))
	progress("scale: large payloads")
	fmt.Printf("\nA worker of concurrency 200 with payloads of 1 MiB holds at most %s MiB beyond its running jobs' own.\n", figure(b.largePayloads()))
}

// idleQueues gives every queue a job for tomorrow, which makes it dearer to watch than an empty one.
func (b *bench) idleQueues(n int) []string {
	s := b.newScene(n)
	defer s.end()
	times(n, func(i int) error {
		_, err := s.kinds[i].ScheduleIn(s.ctx, s.client, 24*time.Hour, workload.Order{})
		return err
	})
	s.startMover()
	time.Sleep(3 * time.Second)
	share := s.redisShare()

	// Half of these delays are too long to be announced to the mover.
	const samples, served = 400, 20
	late := make(chan float64, samples)
	var r jobs.Registry
	handle := func(_ context.Context, j *jobs.Job[workload.Order]) error {
		late <- time.Since(j.Due).Seconds() * 1000
		return nil
	}
	for i := range served {
		s.kinds[i*(n/served)+1].Handle(&r, handle)
	}
	s.startPool(&r, 10)
	for i := range samples {
		_, err := s.kinds[i%served*(n/served)+1].ScheduleIn(s.ctx, s.client, rand.N(4*time.Second), workload.Order{})
		check(err)
		time.Sleep(5 * time.Millisecond)
	}
	lateness := make([]float64, samples)
	s.until(func() bool { return len(late) == samples })
	for i := range lateness {
		lateness[i] = <-late
	}

	// The worker dies just after it has renewed its lease, which is the worst moment.
	_, err := s.kinds[0].Schedule(s.ctx, s.client, workload.Order{})
	check(err)
	doomed := *b
	var kill context.CancelFunc
	doomed.ctx, kill = context.WithCancel(b.ctx)
	ended := doomed.start(workload.Task{System: "dueq", Verb: "work", Jobs: 2, Parallel: 1, SleepMin: 60_000, SleepMax: 60_000})
	s.until(func() bool { return s.queue(0).Processing == 1 })
	kill()
	killed := time.Now()
	ignoreFailure(func() { ended() })
	var successor jobs.Registry
	s.kinds[0].Handle(&successor, handle)
	s.startPool(&successor, 1)
	s.until(func() bool { return len(late) == 1 })
	return []string{figure(float64(n)), figure(share), figure(quantile(lateness, 0.99)), figure(time.Since(killed).Seconds())}
}

// ignoreFailure is for a step that is meant to fail its check.
func ignoreFailure(step func()) {
	defer func() {
		if v := recover(); v != nil {
			if _, ok := v.(failure); !ok {
				panic(v)
			}
		}
	}()
	step()
}

func (b *bench) workerOnQueues(n int) (startSeconds, share float64) {
	s := b.newScene(n)
	defer s.end()
	began := time.Now()
	var r jobs.Registry
	for _, kind := range s.kinds {
		kind.Handle(&r, func(context.Context, *jobs.Job[workload.Order]) error { return nil })
	}
	s.startPool(&r, 1)
	s.until(func() bool {
		keys, err := redis.Int(s.redis.conn.Do("DBSIZE"))
		check(err)
		return keys >= 2*n // each queue has its pools and its leases
	})
	startSeconds = time.Since(began).Seconds()
	time.Sleep(3 * time.Second)
	return startSeconds, s.redisShare()
}

// sharedTick returns the seconds from a tick until the last of its jobs is ready.
func (b *bench) sharedTick(n int) float64 {
	s := b.newScene(1)
	defer s.end()
	s.startMover()
	tick := time.Now().UTC().Add(3*time.Second + time.Duration(n)*200*time.Microsecond).Truncate(time.Second)
	spec := fmt.Sprintf("%d %d %d * * *", tick.Second(), tick.Minute(), tick.Hour())
	times(n, func(i int) error {
		_, err := s.kinds[0].SetCron(s.ctx, s.client, jobs.Cron{Name: fmt.Sprint("tenant", i), Spec: spec, SkipMissed: true}, workload.Order{})
		return err
	})
	if !time.Now().Before(tick) {
		check(errors.New("the tick came before all recurring jobs were set"))
	}
	time.Sleep(time.Until(tick))
	s.until(func() bool { return s.queue(0).Ready == n })
	return time.Since(tick).Seconds()
}

// largePayloads returns the most live memory, in MiB, that is not a running job's payload or its handler's copy of that.
func (b *bench) largePayloads() (most float64) {
	const n, size = 600, 1 << 20
	s := b.newScene(1)
	defer s.end()
	kind := jobs.Define[[]byte]("large", jobs.Queue(s.kinds[0].Queue()))
	payload := make([]byte, size)
	times(n, func(int) error {
		_, err := kind.Schedule(s.ctx, s.client, payload)
		return err
	})
	live := func() float64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return float64(sample[0].Value.Uint64())
	}
	live() // a second collection frees what the first only released
	before := live()

	var started, ended atomic.Int64
	var r jobs.Registry
	kind.Handle(&r, func(_ context.Context, j *jobs.Job[[]byte]) error {
		started.Add(1)
		defer ended.Add(1)
		time.Sleep(500*time.Millisecond + rand.N(500*time.Millisecond))
		runtime.KeepAlive(j)
		return nil
	})
	s.startPool(&r, 200)
	s.until(func() bool {
		endedBefore, heap := ended.Load(), live()
		ranMeanwhile := started.Load() - endedBefore
		most = max(most, (heap-before)/size-2*float64(ranMeanwhile))
		return ended.Load() == n
	})
	return most
}
