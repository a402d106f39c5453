package check

import "slices"

// A line "failover redis FROM TO" in the fault log is a time in which a primary took writes that its
// successor may lack. "failover restarted FROM TO" is the same for one that came back during its failover.
// Such a time excuses only a lost claim, acknowledgement or step, since a worker waits for no replica
// before it goes on. It excuses no confirmed change.

// failoverDuring returns the first failover that can have undone a write between two times.
func (h *history) failoverDuring(from, to Time) (fault, bool) {
	i := slices.IndexFunc(h.failovers, func(f fault) bool { return f.from <= to && from <= f.to })
	if i < 0 {
		return fault{}, false
	}
	return h.failovers[i], true
}

// failoverOf returns the failover that can have undone r's claim or its acknowledgement.
func (h *history) failoverOf(r *run) (fault, bool) {
	if len(h.failovers) == 0 {
		return fault{}, false
	}
	if f, hit := h.failoverDuring(h.earliestClaim(r), r.claimed); hit || r.outcome == "" {
		return f, hit
	}
	acknowledged := r.end + ackWithin
	for _, f := range h.faults {
		if (f.process == r.process || f.process == "redis") && f.from <= acknowledged && r.end <= f.to {
			acknowledged = max(acknowledged, f.to+resumeWithin) // it can have held that up
		}
	}
	return h.failoverDuring(r.end, acknowledged)
}

func (h *history) mayUndoRun(r *run) bool {
	_, hit := h.failoverOf(r)
	return hit
}

// lasting returns runs from the first that no failover can have undone. If there is none, that is the last.
func (h *history) lasting(runs []*run) []*run {
	for len(runs) > 1 && h.mayUndoRun(runs[0]) {
		runs = runs[1:]
	}
	return runs
}
