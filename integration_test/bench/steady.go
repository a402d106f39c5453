package main

import (
	"fmt"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
)

// steadyMeasures are the suite steady: an ordinary day, on which jobs arrive one by one.
// The peers keep their default polling, which is their cheapest.
var steadyMeasures = []measure{steadyAt(200, 0), steadyAt(2000, 0), steadyAt(200, benchSlack), steadyAt(2000, benchSlack)}

const benchSlack = 100 * time.Millisecond

func steadyAt(rate int, slack time.Duration) measure {
	name, at := fmt.Sprint("steady", rate), fmt.Sprintf("Steady at %s jobs/s: ", figure(float64(rate)))
	if slack > 0 {
		name, at = fmt.Sprint("slack", rate), fmt.Sprintf("Steady at %s jobs/s, dueq with %v of slack: ", figure(float64(rate)), slack)
	}
	return measure{
		name: name,
		take: func(b *bench, system string) []float64 {
			if system == "dueq" && slack > 0 {
				s := b.newScene(1)
				check(s.client.SetSlack(b.ctx, s.kinds[0].Queue(), slack))
				s.end()
			}
			return b.steady(system, rate)
		},
		rows: []row{
			{title: at + "Redis CPU per job, µs"},
			{title: at + "lateness p99, ms"},
			{title: at + "Redis's socket reads per job"},
		},
	}
}

// steady counts Redis's work over the jobs' whole lives: from before the first is
// scheduled until the worker has acknowledged the last and stopped.
func (b *bench) steady(system string, rate int) []float64 {
	jobs := rate * b.seconds
	worker := b.start(workload.Task{
		System: system, Verb: "work", Jobs: jobs, Parallel: 200,
		SleepMin: 5, SleepMax: 15, DefaultPolling: true, AllLateness: true,
	})
	time.Sleep(500 * time.Millisecond) // the worker's start is no part of a job's cost

	before := b.redis.counters()
	// With this many callers, a slow call does not hold up the next arrival.
	b.do(workload.Task{System: system, Verb: "schedule", Jobs: jobs, Parallel: 50, Delay: 2000, Rate: rate, Poisson: true, Generated: true})
	late := worker().Lateness
	used := b.costSince(before, fmt.Sprintf("%s, steady at %d jobs/s", system, rate), jobs)
	return []float64{used.cpu, quantile(late, 0.99), used.reads}
}
