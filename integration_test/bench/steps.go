package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
	"github.com/dueq-go/dueq/jobs"
)

const stepSamples = 2000

var proceed = jobs.DefineSignal[int]("proceed")

// measureSteps runs dueq with signals, results, steps, parked jobs and tags.
func (b *bench) measureSteps() {
	progress("steps: delays")
	rows := [][]string{{"From and to, ms", "Median", "99th percentile"}}
	for _, m := range []struct {
		title string
		ms    []float64
	}{{"A signal, and its resumed handler", b.signalDelays()}, {"A schedule, and the return of `Await`", b.awaitDelays()}} {
		rows = append(rows, []string{m.title, figure(median(m.ms)), figure(quantile(m.ms, 0.99))})
	}
	printTable(rows)
	fmt.Printf("\nA saved step takes %s requests.\n", figure(b.requestsPerStep()))

	rows = [][]string{{"Parked jobs", "Requests a second", "Redis bytes per job"}}
	for _, n := range []int{0, 10 * b.jobs} {
		progress("steps: %d parked", n)
		rows = append(rows, b.parked(n))
	}
	printTable(rows)

	rows = [][]string{{"Tags on each of " + figure(float64(10*b.jobs)) + " jobs", "Redis bytes per job", "Counting one, ms"}}
	for _, tags := range [][]string{nil, {"campaign:7"}, {"campaign:7", "user:5"}} {
		progress("steps: %d tags", len(tags))
		rows = append(rows, b.tagged(10*b.jobs, tags))
	}
	printTable(rows)
}

func (s *scene) serve(handle func(context.Context) error) {
	var r jobs.Registry
	s.kinds[0].Handle(&r, func(ctx context.Context, _ *jobs.Job[workload.Order]) error { return handle(ctx) })
	s.startMover()
	s.startPool(&r, 50)
}

func (s *scene) scheduleOne() jobs.Receipt {
	receipt, err := s.kinds[0].Schedule(s.ctx, s.client, workload.Order{})
	check(err)
	return receipt
}

// sample times calls that come a few ms apart, so that each finds the processes idle.
func sample(call func(i int)) []float64 {
	ms := make([]float64, stepSamples)
	for i := range ms {
		time.Sleep(rand.N(4 * time.Millisecond))
		began := time.Now()
		call(i)
		ms[i] = time.Since(began).Seconds() * 1000
	}
	return ms
}

func (b *bench) signalDelays() []float64 {
	s, resumed := b.newScene(1), make(chan struct{})
	defer s.end()
	s.serve(func(ctx context.Context) error {
		_, came, err := proceed.Wait(ctx, time.Hour)
		if came {
			resumed <- struct{}{}
		}
		return err
	})
	receipts := make([]jobs.Receipt, stepSamples)
	for i := range receipts {
		receipts[i] = s.scheduleOne()
	}
	s.until(func() bool { return s.queue(0).Scheduled == stepSamples })
	return sample(func(i int) {
		_, err := proceed.Send(s.ctx, s.client, receipts[i].Ref, i)
		check(err)
		<-resumed
	})
}

func (b *bench) awaitDelays() []float64 {
	s := b.newScene(1)
	defer s.end()
	s.serve(func(ctx context.Context) error { return jobs.SetResult(ctx, "report") })
	return sample(func(int) {
		_, err := jobs.Await[string](s.ctx, s.client, s.scheduleOne())
		check(err)
	})
}

func (b *bench) requestsPerStep() float64 {
	const steps, span = 1000, 2 * time.Second
	s := b.newScene(1)
	defer s.end()
	s.serve(func(ctx context.Context) (err error) {
		time.Sleep(span / 10) // until the count has begun
		for i := 0; i < steps && err == nil; i++ {
			_, err = jobs.Step(ctx, fmt.Sprint(i), func(context.Context) (int, error) { return i, nil })
		}
		return err
	})
	idle := b.redis.requestsPerSecond(span)
	s.scheduleOne()
	busy := b.redis.requestsPerSecond(span)
	if s.queue(0).Totals[jobs.EventDone] != 1 {
		check(fmt.Errorf("%d steps took more than %s", steps, span))
	}
	return (busy - idle) * span.Seconds() / steps
}

func (b *bench) parked(n int) []string {
	s := b.newScene(1)
	defer s.end()
	empty := b.redis.number("used_memory")
	s.fill(0, n, time.Now(), groupShape{})
	s.serve(func(ctx context.Context) error {
		_, _, err := proceed.Wait(ctx, time.Hour)
		return err
	})
	s.until(func() bool { return s.queue(0).Scheduled == n })
	time.Sleep(3 * time.Second) // for the history to be trimmed
	row := []string{figure(float64(n)), figure(b.redis.requestsPerSecond(10 * time.Second)), "–"}
	if n > 0 {
		row[2] = figure((b.redis.number("used_memory") - empty) / float64(n))
	}
	return row
}

func (b *bench) tagged(n int, tags []string) []string {
	s := b.newScene(1)
	defer s.end()
	empty := b.redis.number("used_memory")
	s.fill(0, n, time.Now().Add(time.Hour), groupShape{}, jobs.Tag(tags...))
	row := []string{fmt.Sprint(len(tags)), figure((b.redis.number("used_memory") - empty) / float64(n)), "–"}
	if len(tags) > 0 {
		began := time.Now()
		counts, err := s.client.Tag(s.ctx, tags[0])
		row[2] = figure(time.Since(began).Seconds() * 1000)
		check(err)
		if counts.Pending != n {
			check(fmt.Errorf("the tag has %+v, want %d pending", counts, n))
		}
	}
	return row
}
