package check

import (
	"fmt"
	"maps"
	"slices"
)

// A lot is jobs that never end by themselves. All are confirmed before the first
// call to cancel them, and match its filter throughout. The calls do not overlap.
type lot struct {
	jobs    map[int]*job
	cancels []bulkCancel
}

type bulkCancel struct {
	call
	count int
}

func (h *history) lot(number int) *lot {
	if h.lots[number] == nil {
		h.lots[number] = &lot{jobs: map[int]*job{}}
	}
	return h.lots[number]
}

// checkBulkCancels wants a call that succeeds to count all that is left of its lot, and none of
// that to run again. A call that a fault hit may have removed more than it counted, but never fewer.
func (r *Report) checkBulkCancels(h *history) {
	for _, number := range slices.Sorted(maps.Keys(h.lots)) {
		l := h.lots[number]
		least, most, emptied := len(l.jobs), len(l.jobs), false // how many can be left
		for _, c := range l.cancels {
			r.BulkCancels++
			r.BulkCancelled += c.count
			hit := len(h.during(c.call)) > 0
			complete := c.answer == "ok" && !hit
			if c.count > most || complete && c.count < least {
				r.Violations[Miscounted] = append(r.Violations[Miscounted],
					fmt.Sprintf("lot %d: the call from %d to %d returned %d, with %d to %d jobs left", number, c.from, c.to, c.count, least, most))
			}
			least, most = max(least-c.count, 0), max(most-c.count, 0)
			if hit {
				least = 0
			}
			if complete && !emptied {
				least, most, emptied = 0, 0, true
				r.checkSurvivors(h, l, c.to)
			}
		}
	}
}

func (r *Report) checkSurvivors(h *history, l *lot, returned Time) {
	for _, id := range slices.Sorted(maps.Keys(l.jobs)) {
		if j := l.jobs[id]; slices.ContainsFunc(j.runs, func(run *run) bool { return h.earliestClaim(run) > returned }) {
			r.object(Survived, j, "the call returned at %d", returned)
		}
	}
}
