package check

import (
	"math"
	"slices"
)

// What a fault can be blamed for, with default settings.
const (
	// ackWithin is how soon a worker that reaches Redis has acknowledged a run.
	ackWithin = 1 * second
	// resumeWithin is how soon after a fault a worker reaches Redis again.
	resumeWithin = 3 * second
	// leaseLeft is the least time out of touch that costs a lease: 10 s, renewed every 2.5 s.
	leaseLeft = 7*second + second/2
)

// A spell is a time during which a worker may never have reached Redis: faults
// of its own or of Redis, each begun before it was sure to be over the last.
type spell struct {
	from, to Time
	faults   []fault
}

// spellsOver returns the spells that began before r was sure to be acknowledged,
// and ended after it started. A worker's clean stop is no excuse, and nor is
// anything that happens to a mover or to another worker.
func (h *history) spellsOver(r *run) []spell {
	var spells []spell
	for _, f := range h.faults {
		if f.process != "redis" && (f.process != r.process || f.kind == "stop") {
			continue
		}
		if len(spells) == 0 || f.from > spells[len(spells)-1].to {
			spells = append(spells, spell{from: f.from})
		}
		s := &spells[len(spells)-1]
		s.to, s.faults = max(s.to, f.to+resumeWithin), append(s.faults, f)
	}
	acknowledged := r.end + ackWithin
	if r.outcome == "" {
		acknowledged = math.MaxInt64
	}
	return slices.DeleteFunc(spells, func(s spell) bool { return s.to < r.start || s.from > acknowledged })
}

// undoing returns the fault that took r from its worker, so that another of runs was needed.
func (h *history) undoing(r *run, runs []*run) (fault, bool) {
	otherAfter := func(t Time) bool {
		return slices.ContainsFunc(runs, func(other *run) bool { return other != r && other.start > t })
	}
	if f, hit := h.failoverOf(r); hit && otherAfter(f.from) {
		return f, true
	}
	for _, s := range h.spellsOver(r) {
		for _, f := range s.faults {
			if f.process == r.process && f.kind == "kill" && otherAfter(f.from) {
				return f, true
			}
		}
		// A claim renews the lease, and only a freeze comes between a claim and its run.
		since := max(s.from, r.start)
		for _, f := range s.faults {
			if f.kind == "freeze" && f.process == r.process && r.start <= f.to+ackWithin {
				since = min(since, f.from)
			}
		}
		if s.to-since >= leaseLeft && otherAfter(since+leaseLeft) {
			return s.longest(), true
		}
	}
	return fault{}, false
}

func (s spell) longest() fault {
	return slices.MaxFunc(s.faults, func(a, b fault) int { return int((a.to - a.from) - (b.to - b.from)) })
}

// claimedBefore reports whether r's worker may have claimed the job, been frozen
// until it had lost it, and only then, after t, have begun the handler.
func (h *history) claimedBefore(r *run, t Time) bool {
	return slices.ContainsFunc(h.spellsOver(r), func(s spell) bool {
		return s.from+leaseLeft <= t && slices.ContainsFunc(s.faults, func(f fault) bool {
			return f.kind == "freeze" && f.process == r.process && r.due <= f.from+ackWithin && f.from <= r.start && r.start <= f.to+resumeWithin
		})
	})
}

// during returns the faults that can have lost a reply to c.
func (h *history) during(c call) []fault {
	var faults []fault
	for _, f := range h.faults {
		if (f.process == "redis" || f.process == c.process) && f.from <= c.to && c.from <= f.to {
			faults = append(faults, f)
		}
	}
	return faults
}
