package main

import (
	"fmt"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
)

// load schedules jobs that fall due at one instant, and returns once they have.
// All must be stored before that instant, or they would skip the sorted set; so
// it takes a guess at their rate, and tries again if that was too high.
func (b *bench) load(t workload.Task, rate float64, undo func()) result {
	t.Verb = "schedule"
	for ; ; rate /= 2 {
		due := time.Now().Add(700*time.Millisecond + time.Duration(1.3*float64(t.Jobs)/rate*float64(time.Second)))
		t.DueAt = due.Truncate(time.Second).Add(time.Second).UnixMilli() // some peers know only whole seconds
		r := b.do(t)
		if left := time.Until(time.UnixMilli(t.DueAt)); left > 0 {
			time.Sleep(left)
			return r
		}
		undo()
	}
}

// drain runs the jobs that are due, and also returns the µs of Redis CPU for each.
func (b *bench) drain(t workload.Task) (result, float64) {
	t.Verb = "work"
	r, used := b.measured(fmt.Sprintf("drain at concurrency %d", t.Parallel), t)
	return r, used.cpu
}

// measured does a task, and also returns what each of its jobs cost Redis.
func (b *bench) measured(phase string, t workload.Task) (result, cost) {
	before := b.redis.counters()
	r := b.do(t)
	return r, b.costSince(before, t.System+", "+phase, t.Jobs)
}

// lateness schedules 1,000 jobs a second for five seconds, each two seconds ahead, beside an idle worker.
func (b *bench) lateness(system string) []float64 {
	const n = 5000
	worker := b.start(workload.Task{System: system, Verb: "work", Jobs: n, Parallel: 50})
	before := b.redis.counters()
	b.do(workload.Task{System: system, Verb: "schedule", Jobs: n, Parallel: 10, Delay: 2000, Rate: 1000, Generated: true})
	late := worker().Lateness
	b.costSince(before, system+", lateness", n)
	return late
}
