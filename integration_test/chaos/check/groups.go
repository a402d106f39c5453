package check

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
)

const (
	// turnWithin is the longest that a job whose turn has come waits, on a loaded machine with no fault.
	turnWithin = 8 * second
	// settlesWithin is how long after a fault a job can still be held by a pool that is gone.
	settlesWithin = 16 * second
)

func (r *Report) checkGroups(h *history) {
	lines := map[int][]*job{} // in the order in which they were confirmed
	for _, id := range slices.Sorted(maps.Keys(h.jobs)) {
		if j := h.jobs[id]; j.group > 0 {
			lines[j.group] = append(lines[j.group], j)
		}
	}
	for _, group := range slices.Sorted(maps.Keys(lines)) {
		claims := h.claims(func(j *job) bool { return j.group == group })
		r.checkPauses(GroupPaused, h.pauses[strconv.Itoa(group)], claims)
		r.checkRate(GroupTooFast, h.groupLimits, claims)
		r.checkConcurrency(GroupTooMany, h, h.groupLimits, claims)
		line := lines[group]
		for i := 1; i < len(line); i++ {
			r.checkOrder(h, line[i-1], line[i])
			r.checkTurn(h, line[i-1], line[i])
		}
	}
}

// checkOrder lets an ordered job begin only after the one ahead is done. A run of that
// one may still be under way only if its worker can have lost it.
func (r *Report) checkOrder(h *history, ahead, j *job) {
	if !j.ordered || len(j.runs) == 0 {
		return
	}
	began := h.lasting(j.runs)[0].start
	if !slices.ContainsFunc(ahead.runs, func(run *run) bool { return run.outcome == "done" && run.end <= began }) ||
		slices.ContainsFunc(ahead.runs, func(run *run) bool { return h.outlasts(run, began, ahead.runs) }) {
		r.object(OutOfOrder, j, "it began before job %d had ended", ahead.id)
	}
}

// outlasts reports whether r, one of runs, had not ended by t, and no fault had taken it from its worker.
func (h *history) outlasts(r *run, t Time, runs []*run) bool {
	if cmp.Or(r.end, math.MaxInt64) <= t {
		return false
	}
	_, lost := h.undoing(r, runs)
	return !lost
}

// checkTurn wants a job to start soon once it is confirmed and the one ahead is done, in the first lull between faults.
func (r *Report) checkTurn(h *history, ahead, j *job) {
	done := firstDone(ahead.runs)
	if done == nil || len(j.calls) == 0 {
		return
	}
	free, began := done.end, Time(math.MaxInt64)
	if i := slices.IndexFunc(j.calls, func(c call) bool { return c.answer != "refused" && c.answer != "unknown" }); i >= 0 {
		free = max(free, j.calls[i].to)
	}
	for _, f := range h.faults {
		if f.from < free+turnWithin {
			free = max(free, f.to+settlesWithin)
		}
	}
	if len(j.runs) > 0 {
		began = j.runs[0].start
	}
	if began > free+turnWithin {
		r.object(Stuck, j, "nothing held it back from %d", free)
	}
}
