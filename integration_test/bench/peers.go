package main

import (
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
)

// peerMeasures are the suite peers: bursts of work, with the peers set to poll as often as they can.
var peerMeasures = []measure{
	{name: "drain", take: (*bench).drainByMany, withFloor: true, rows: []row{
		{title: "Drain, jobs/s", higher: true, charted: true},
		{title: "Redis CPU per job in the drain, µs", charted: true},
	}},
	{name: "oneworker", take: (*bench).drainByOne, withFloor: true, rows: []row{
		{title: "Drain by one worker, jobs/s", higher: true},
	}},
	{name: "late", take: (*bench).punctuality, rows: []row{
		{title: "Lateness p99 at 1,000 jobs/s, ms", charted: true},
		{title: "Jobs that start early, %", noRatio: true},
	}},
	{name: "many", take: (*bench).scheduleByMany, withFloor: true, rows: []row{
		{title: "Schedule, 50 callers, jobs/s", higher: true, charted: true},
		{title: "Redis bytes per scheduled job"},
	}},
	{name: "one", take: (*bench).scheduleByOne, withFloor: true, rows: []row{
		{title: "Schedule, 1 caller, jobs/s", higher: true},
	}},
}

func (b *bench) drainByMany(system string) []float64 {
	b.loadBacklog(system, b.jobs)
	r, cpu := b.drain(workload.Task{System: system, Jobs: b.jobs, Parallel: 50})
	return []float64{r.rate(), cpu}
}

func (b *bench) drainByOne(system string) []float64 {
	b.loadBacklog(system, b.jobs/5)
	r, _ := b.drain(workload.Task{System: system, Jobs: b.jobs / 5, Parallel: 1})
	return []float64{r.rate()}
}

// loadBacklog leaves jobs that have just fallen due. The first time, a short trial finds how fast the system stores them.
func (b *bench) loadBacklog(system string, jobs int) {
	t := workload.Task{System: system, Verb: "schedule", Jobs: jobs / 10, Parallel: 50, Delay: time.Hour.Milliseconds()}
	if b.loadRates[system] == 0 {
		b.loadRates[system] = b.do(t).rate()
		b.redis.reset()
	}
	t.Jobs = jobs
	b.loadRates[system] = b.load(t, b.loadRates[system], b.redis.reset).rate()
}

func (b *bench) punctuality(system string) []float64 {
	late := b.lateness(system)
	return []float64{quantile(late, 0.99), percentEarly(late)}
}

func (b *bench) scheduleByMany(system string) []float64 {
	before := b.redis.number("used_memory")
	due := time.Now().Add(time.Hour).Truncate(time.Second).UnixMilli()
	r, _ := b.measured("schedule by 50 callers", workload.Task{System: system, Verb: "schedule", Jobs: b.jobs, Parallel: 50, DueAt: due})
	return []float64{r.rate(), (b.redis.number("used_memory") - before) / float64(b.jobs)}
}

func (b *bench) scheduleByOne(system string) []float64 {
	t := workload.Task{System: system, Verb: "schedule", Jobs: b.jobs / 10, Parallel: 1, Delay: time.Hour.Milliseconds()}
	r, _ := b.measured("schedule by 1 caller", t)
	return []float64{r.rate()}
}

func percentEarly(lateness []float64) float64 {
	early := 0
	for _, ms := range lateness {
		if ms < 0 {
			early++
		}
	}
	return 100 * float64(early) / float64(len(lateness))
}
