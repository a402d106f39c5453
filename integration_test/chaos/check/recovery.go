package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	// lease is a pool's, by default.
	lease = 10 * second
	// recoverWithin is how soon the jobs of a worker that is gone are back in their queue.
	recoverWithin = lease + 2*second
)

// A life is a process's id in the system, and when it started.
type life struct {
	pid   int
	began Time
}

// A sighting says that a process had a pool in Redis at some time between a question and its answer.
type sighting struct{ asked, answered Time }

// A term is a mover's time as the leader. It counts until the next begins.
type term struct {
	process  string
	from, to Time
}

// checkRecoveries holds each worker that was killed or out of touch to the bound. One script
// returns a pool's last jobs and removes the pool, so a recovery is over when no pool is seen.
func (r *Report) checkRecoveries(h *history) {
	slices.SortFunc(h.terms, func(a, b term) int { return cmp.Compare(a.from, b.from) })
	next := Time(math.MaxInt64)
	for i := range slices.Backward(h.terms) {
		h.terms[i].to, next = next, h.terms[i].from
	}
	for _, f := range h.faults {
		end := h.goneUntil(f)
		if f.role() != "worker" || f.kind == "stop" || end-f.from <= lease {
			continue
		}
		r.Recoveries++
		for _, s := range h.sightings[h.lives[f.process].pid] {
			seen := s.asked
			if seen < f.from || s.answered >= end { // a worker that is back makes a new pool
				continue
			}
			since, bound := h.recoveryBound(f.from, seen)
			r.SlowestRecovery = max(r.SlowestRecovery, seen-since)
			if seen > since+bound {
				r.Violations[LateRecovery] = append(r.Violations[LateRecovery],
					fmt.Sprintf("%s %s at %d: it had a pool at %d, over %d ms after %d", f.kind, f.process, f.from, seen, bound/millisecond, since))
				break
			}
		}
	}
}

// goneUntil returns when a sighting stops telling of f: at its end, or for a kill when another process gets the id.
func (h *history) goneUntil(f fault) Time {
	if f.kind != "kill" {
		return f.to
	}
	end := Time(math.MaxInt64)
	for _, l := range h.lives {
		if l.pid == h.lives[f.process].pid && l.began > f.from {
			end = min(end, l.began)
		}
	}
	return end
}

// recoveryBound returns how long a recovery may take, and since when, by what had happened until now.
// After an outage, or its own start, a leader gives pools up to a lease to renew. What happens to a
// mover that does not come to lead holds nothing up.
func (h *history) recoveryBound(gone, now Time) (since, bound Time) {
	since, bound = gone, recoverWithin
	terms := slices.DeleteFunc(slices.Clone(h.terms), func(t term) bool { return t.to < gone || t.from > now })
	for _, t := range terms {
		since = max(since, h.lives[t.process].began)
	}
	for _, f := range h.faults {
		if f.from > now {
			break
		}
		if f.process == "redis" {
			since = max(since, f.to)
		}
		for _, t := range terms {
			if f.process == "redis" && t.from > max(gone, f.from) && t.from <= f.to+takeover {
				bound = recoverWithin + takeover // the outage cost the leader its lock
			}
			if f.process != t.process || f.kind == "stop" || f.from > t.to {
				continue
			}
			if f.kind != "kill" && f.to <= t.to { // it led after the fault
				since = max(since, f.to)
			} else {
				since = max(since, f.from)
			}
			if f.from >= t.from && (f.kind == "kill" || t.to <= f.to+takeover) { // the fault ended its term
				bound = recoverWithin + takeover
			}
		}
	}
	return since, bound
}
