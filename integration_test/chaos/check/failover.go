package check

import "slices"

// A line "failover redis FROM TO" in the fault log is a time in which a primary took writes that its
// successor may lack. "failover restarted FROM TO" is the same for one that came back during its failover.
// These are the losses that docs/redis.md allows for such a time, and there are no others:
//
//   - a schedule or cancel of that time, by a process that does not wait for replicas;
//   - a claim, acknowledgement or step of that time, since a worker waits for none before it goes on.

// failoverDuring returns the first failover that can have undone a write between two times.
func (h *history) failoverDuring(from, to Time) (fault, bool) {
	i := slices.IndexFunc(h.failovers, func(f fault) bool { return f.from <= to && from <= f.to })
	if i < 0 {
		return fault{}, false
	}
	return h.failovers[i], true
}

// mayUndoCall reports whether a failover can have undone c, though it was confirmed.
func (h *history) mayUndoCall(c call) bool {
	_, hit := h.failoverDuring(c.from, c.to)
	return hit && !h.lives[c.process].waitsForReplicas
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
