package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// measureReplica is the suite replica: what it costs that one replica confirms every change.
func (b *bench) measureReplica() {
	host, port, _ := strings.Cut(b.redis.Addr(), ":")
	replica, err := startServer("--replicaof", host, port)
	check(err)
	defer replica.close()
	for !strings.Contains(b.redis.field("slave0"), "state=online") || replica.field("master_link_status") != "up" {
		check(b.ctx.Err())
		time.Sleep(50 * time.Millisecond)
	}

	table := [][]string{{"With one replica", "Confirmed", "Unconfirmed", "Ratio"}}
	for _, m := range []struct {
		title string
		take  func(system string) []float64
	}{
		{"Schedule, 1 caller, jobs/s", b.scheduleByOne},
		{"Schedule, 50 callers, jobs/s", b.scheduleByMany},
		{"Steady at 200 jobs/s: Redis CPU per job, µs", func(system string) []float64 { return b.steady(system, 200) }},
		{"Steady at 2,000 jobs/s: Redis CPU per job, µs", func(system string) []float64 { return b.steady(system, 2000) }},
	} {
		var figures [2][]float64
		var ratios []float64
		for round := range b.rounds {
			for turn := range 2 {
				which := (turn + round) % 2
				b.unconfirmed = which == 1
				progress("replica, round %d of %d: %s", round+1, b.rounds, m.title)
				b.redis.reset()
				figures[which] = append(figures[which], m.take("dueq")[0])
			}
			ratios = append(ratios, figures[0][round]/figures[1][round])
		}
		ratio := fmt.Sprintf("%.2f× (%.2f to %.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
		table = append(table, []string{m.title, figure(median(figures[0])), figure(median(figures[1])), ratio})
	}
	b.unconfirmed = false
	printTable(table)
}
