package main

import (
	"fmt"
	"math"
	"os"
	"slices"
)

// A measure is one experiment, which every system goes through in every round.
type measure struct {
	name string // for -measures
	rows []row
	// take runs it on an empty Redis, and returns a figure for each row.
	take      func(b *bench, system string) []float64
	withFloor bool // the floor takes part too
}

// A row is a line of a comparison's table.
type row struct {
	title   string
	higher  bool // is better
	noRatio bool // a ratio of its figures would say nothing
	charted bool // -chart draws it
}

// A series is a row and its figures.
type series struct {
	row
	runs map[string][]float64 // by system, one for each round
}

// compare takes the measures in rounds and prints their table. The systems take
// turns at going first, and ratios are taken within a round, since a machine's speed drifts.
func (b *bench) compare(measures []measure) {
	systems := b.available()
	if !slices.ContainsFunc(measures, func(m measure) bool { return m.withFloor }) {
		systems = without(systems, "floor")
	}
	byMeasure := make([][]series, len(measures))
	for i, m := range measures {
		for _, r := range m.rows {
			byMeasure[i] = append(byMeasure[i], series{row: r, runs: map[string][]float64{}})
		}
	}
	for round := range b.rounds {
		for i, m := range measures {
			for turn := range systems {
				system := systems[(turn+round)%len(systems)]
				if system == "floor" && !m.withFloor {
					continue
				}
				progress("round %d of %d: %s, %s", round+1, b.rounds, m.name, system)
				b.redis.reset()
				for j, value := range m.take(b, system) {
					runs := byMeasure[i][j].runs
					runs[system] = append(runs[system], value)
				}
			}
		}
	}

	all := slices.Concat(byMeasure...)
	printComparison(systems, all)
	charted := slices.DeleteFunc(all, func(s series) bool { return !s.charted })
	if b.chart != "" && len(charted) > 0 {
		check(os.WriteFile(b.chart, chart(without(systems, "released"), charted), 0o644))
	}
}

func printComparison(systems []string, all []series) {
	table := [][]string{slices.Concat([]string{"Measure"}, systems, []string{"dueq against the best peer", "dueq against released"})}
	for _, s := range all {
		cells := []string{s.title}
		for _, system := range systems {
			cells = append(cells, figure(median(s.runs[system])))
		}
		table = append(table, append(cells, s.ratioCell(peers...), s.ratioCell("released")))
	}
	printTable(table)
}

func (s series) ratioCell(rivals ...string) string {
	ratios := s.advantages(rivals)
	if s.noRatio || len(ratios) == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f× (%.2f to %.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
}

// advantages returns, for each round, how many times better dueq did than the best of its rivals.
func (s series) advantages(rivals []string) (ratios []float64) {
	for round, own := range s.runs["dueq"] {
		ratio := math.Inf(1)
		for _, rival := range rivals {
			runs, ok := s.runs[rival]
			if !ok {
				continue
			}
			if s.higher {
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
