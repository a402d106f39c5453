package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// measureWaits is the suite waits: what jobs that wait for a tag, or for their group's rate, cost the others.
func (b *bench) measureWaits() {
	progress("waits: jobs that wait for tags")
	printTable(b.waitingForTags(b.jobs/5, 200))
	rows := [][]string{{"4,000 `After` jobs a second with nothing to wait for", "Lateness p50, ms", "p99, ms", "Share of a Redis core, %"}}
	for _, queues := range []int{1, 200} {
		progress("waits: new ones in %d queues", queues)
		rows = append(rows, b.afterNothing(queues))
	}
	printTable(rows)
	progress("waits: held groups")
	fmt.Printf("\nWith %s held groups, setting their limits again takes %s ms.\n", figure(float64(3*b.jobs)), figure(b.sameLimits(3*b.jobs)))
}

// A stopwatch notes how late jobs start, in ms.
type stopwatch struct {
	mu   sync.Mutex
	late []float64
}

func (w *stopwatch) handle(_ context.Context, j *jobs.Job[workload.Order]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.late = append(w.late, float64(time.Now().UnixMicro()-1000*j.Args.Due)/1000)
	return nil
}

// take waits for n jobs, and begins anew.
func (w *stopwatch) take(s *scene, n int) (late []float64) {
	s.until(func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.late) >= n {
			late, w.late = w.late, nil
		}
		return late != nil
	})
	return late
}

// waitingForTags has n jobs each wait for a tag of their own, whose member is due tomorrow in another queue.
func (b *bench) waitingForTags(n, queues int) [][]string {
	s := b.newScene(queues + 1)
	defer s.end()
	times(n, func(i int) error {
		tag := fmt.Sprint("order:", i)
		_, err := s.kinds[(i+1)%queues].ScheduleIn(s.ctx, s.client, 24*time.Hour, workload.Order{}, jobs.Tag(tag))
		if err == nil {
			_, err = s.kinds[i%queues].Schedule(s.ctx, s.client, workload.Order{}, jobs.After(tag, 0))
		}
		return err
	})
	var (
		r     jobs.Registry
		watch stopwatch
	)
	plain := s.kinds[queues]
	plain.Handle(&r, watch.handle)
	s.startPool(&r, 10)
	s.startMover()
	rows := [][]string{{fmt.Sprintf("%s jobs wait for tags in %d queues", figure(float64(n)), queues), "Share of a Redis core, %", "Lateness p99 of 10 plain jobs a second, ms"}}
	for _, phase := range []struct {
		title   string
		seconds int
	}{{"The mover's first 10 s", 10}, {"The next 40 s", 40}} {
		before, began := s.redis.cpu(), time.Now()
		for range 10 * phase.seconds {
			time.Sleep(100 * time.Millisecond)
			due := time.Now().Add(50 * time.Millisecond).UnixMilli()
			_, err := plain.ScheduleAt(s.ctx, s.client, time.UnixMilli(due), workload.Order{Due: due})
			check(err)
		}
		late := watch.take(s, 10*phase.seconds)
		rows = append(rows, []string{phase.title, figure(100 * (s.redis.cpu() - before) / float64(time.Since(began).Microseconds())), figure(quantile(late, 0.99))})
	}
	return rows
}

// afterNothing schedules jobs for ten seconds that each run after a tag which no job has.
func (b *bench) afterNothing(queues int) []string {
	const perCall, calls, gap = 20, 2000, 5 * time.Millisecond
	s := b.newScene(queues)
	defer s.end()
	var (
		r     jobs.Registry
		watch stopwatch
	)
	for _, kind := range s.kinds {
		kind.Handle(&r, watch.handle)
	}
	s.startMover()
	s.loops.Go(func() error { return pool.Run(s.running, s.client, &r, pool.Config{Concurrency: 100}) })
	time.Sleep(time.Second)
	before, began := s.redis.cpu(), time.Now()
	times(calls, func(call int) error {
		time.Sleep(time.Until(began.Add(time.Duration(call) * gap)))
		entries := make([]jobs.Entry[workload.Order], perCall)
		for i := range entries {
			entries[i].Args.Due, entries[i].Options = time.Now().UnixMilli(), []jobs.Option{jobs.After(fmt.Sprint("order:", call*perCall+i), 0)}
		}
		_, err := s.kinds[call%queues].ScheduleMany(s.ctx, s.client, entries)
		return err
	})
	late := watch.take(s, calls*perCall)
	share := 100 * (s.redis.cpu() - before) / float64(time.Since(began).Microseconds())
	return []string{"In " + textfmt.Count(queues, "queue"), figure(median(late)), figure(quantile(late, 0.99)), figure(share)}
}

// sameLimits returns the ms that it takes to set the limits which hold n groups already.
func (b *bench) sameLimits(n int) float64 {
	s := b.newScene(1)
	defer s.end()
	s.holdGroups(n)
	began := time.Now()
	check(s.client.SetGroupLimits(s.ctx, s.kinds[0].Queue(), "", onceAnHour))
	return time.Since(began).Seconds() * 1000
}
