package main

import (
	"errors"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
)

// measureGrowth repeats dueq's measures while more and more jobs wait, due over a day.
func (b *bench) measureGrowth() {
	waiting := workload.Task{System: "dueq", Verb: "schedule", Delay: time.Hour.Milliseconds(), Spread: (24 * time.Hour).Milliseconds()}
	rows := [][]string{{
		"Jobs waiting", "Schedule, 50 callers, jobs/s", "Cancel, 50 callers, jobs/s", "Lateness p99, ms", "Drain, jobs/s",
		"Redis bytes per job", "Longest script while growing, ms",
	}}
	inspected := [][]string{inspectionHead()}
	b.redis.reset()
	empty, loaded := b.redis.number("used_memory"), 0
	for size := b.jobs; size <= b.largest; size *= 10 {
		progress("growth: %d jobs", size)
		grow := waiting
		grow.FirstKey, grow.Jobs, grow.Parallel, grow.Bulk = loaded, size-loaded, 2, true
		b.redis.slowest()
		b.do(grow)
		loaded = size
		longest, bytes := b.redis.slowest(), (b.redis.number("used_memory")-empty)/float64(size)

		var schedule, cancel, late, drain []float64
		for range min(b.rounds, 3) {
			t := waiting
			t.FirstKey, t.Jobs, t.Parallel = b.largest, b.jobs/4, 50
			schedule = append(schedule, b.do(t).rate())
			t.Verb = "cancel"
			cancel = append(cancel, b.do(t).rate())
			late = append(late, quantile(b.lateness("dueq"), 0.99))

			t.Jobs, t.Parallel, t.Bulk = b.jobs, 2, true
			b.load(t, bulkRate/2, func() { check(errors.New("the jobs to drain fell due before they were all stored")) })
			t.Parallel = 50
			r, _ := b.drain(t)
			drain = append(drain, r.rate())
		}
		rows = append(rows, []string{
			figure(float64(size)), figure(median(schedule)), figure(median(cancel)), figure(median(late)), figure(median(drain)),
			figure(bytes), figure(longest),
		})
		inspected = append(inspected, append([]string{figure(float64(size))}, b.inspect()...))
	}
	printTable(rows)
	printTable(inspected)
}
