package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
)

// A measure is a row of the comparison.
type measure struct {
	name   string
	higher bool                 // is better
	runs   map[string][]float64 // by system, one for each round
}

func (m *measure) add(system string, value float64) {
	if m.runs == nil {
		m.runs = map[string][]float64{}
	}
	m.runs[system] = append(m.runs[system], value)
}

// advantages returns, for each round, how many times better dueq did than the best peer.
func (m *measure) advantages() (ratios []float64) {
	for round, own := range m.runs["dueq"] {
		ratio := math.Inf(1)
		for system, runs := range m.runs {
			if system == "dueq" || system == "floor" {
				continue
			}
			if m.higher {
				ratio = min(ratio, own/runs[round])
			} else {
				ratio = min(ratio, runs[round]/own)
			}
		}
		if !math.IsInf(ratio, 0) && !math.IsNaN(ratio) {
			ratios = append(ratios, ratio)
		}
	}
	return ratios
}

type comparison struct{ drain, cpu, late, early, many, one, bytes measure }

func (b *bench) comparePeers() {
	c := comparison{
		drain: measure{name: "Drain, jobs/s", higher: true},
		cpu:   measure{name: "Redis CPU per job in the drain, µs"},
		late:  measure{name: "Lateness p99 at 1,000 jobs/s, ms"},
		early: measure{name: "Jobs that start early, %"},
		many:  measure{name: "Schedule, 50 callers, jobs/s", higher: true},
		one:   measure{name: "Schedule, 1 caller, jobs/s", higher: true},
		bytes: measure{name: "Redis bytes per scheduled job"},
	}
	systems := b.available()
	for round := range b.rounds {
		for i := range systems {
			system := systems[(i+round)%len(systems)]
			progress("round %d of %d: %s", round+1, b.rounds, system)
			b.measurePeer(system, &c)
		}
	}

	rows := [][]string{slices.Concat([]string{"Measure"}, systems, []string{"dueq against the best peer"})}
	for _, m := range []*measure{&c.drain, &c.cpu, &c.late, &c.early, &c.many, &c.one, &c.bytes} {
		row := []string{m.name}
		for _, system := range systems {
			row = append(row, figure(median(m.runs[system])))
		}
		if ratios := m.advantages(); len(ratios) > 0 && m != &c.early {
			row = append(row, fmt.Sprintf("%.2f× (%.2f to %.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios)))
		} else {
			row = append(row, "")
		}
		rows = append(rows, row)
	}
	printTable(rows)
	if b.chart != "" {
		check(os.WriteFile(b.chart, chart(systems, &c.drain, &c.cpu, &c.late, &c.many), 0o644))
	}
}

// available leaves BullMQ out where it cannot run.
func (b *bench) available() []string {
	if !slices.Contains(b.systems, "bullmq") {
		return b.systems
	}
	install := exec.CommandContext(b.ctx, "npm", "ci", "--silent", "--no-audit", "--no-fund")
	install.Dir, install.Stderr = "bullmq", os.Stderr
	if err := install.Run(); err != nil {
		progress("leaving BullMQ out, which needs Node and npm: %v", err)
		return slices.DeleteFunc(slices.Clone(b.systems), func(s string) bool { return s == "bullmq" })
	}
	return b.systems
}

func (b *bench) measurePeer(system string, c *comparison) {
	hour := time.Hour.Milliseconds()
	b.redis.reset()
	c.one.add(system, b.do(workload.Task{System: system, Verb: "schedule", Jobs: b.jobs / 10, Parallel: 1, Delay: hour}).rate())

	many := workload.Task{System: system, Verb: "schedule", Jobs: b.jobs / 10, Parallel: 50, Delay: hour}
	guess := median(c.many.runs[system])
	if math.IsNaN(guess) {
		guess = b.do(many).rate()
	}
	b.redis.reset()
	before := b.redis.number("used_memory")
	many.Jobs = b.jobs
	c.many.add(system, b.load(many, guess, b.redis.reset).rate())
	c.bytes.add(system, (b.redis.number("used_memory")-before)/float64(b.jobs))

	drained, cpu := b.drain(many)
	c.drain.add(system, drained.rate())
	c.cpu.add(system, cpu)

	if system != "floor" {
		b.redis.reset()
		late := b.lateness(system)
		c.late.add(system, quantile(late, 0.99))
		c.early.add(system, percentEarly(late))
	}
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
