package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

// A handler is told when its job was taken: Redis's time of the claim, plus the time
// that the job then spent inside the worker. That leaves out the wait for the reply.
const (
	// slack is the time inside a worker that is always allowed for, unless it measured more or was frozen.
	slack = 250 * millisecond
	// startWithin is the most that the reply takes, with no fault.
	startWithin = 3 * second
)

// earliestClaim returns how early r can have been claimed. The latest is r.claimed.
func (h *history) earliestClaim(r *run) Time {
	t := r.claimed - max(slack, r.inWorker)
	for _, f := range slices.Backward(h.faults) {
		if f.kind == "freeze" && f.process == r.process && f.from <= r.claimed && t <= f.to {
			t = min(t, f.from-slack)
		}
	}
	return t
}

// limits are those of the limited queue, or of each group.
type limits struct {
	concurrency, burst int
	interval           Time // between starts, at the full rate
}

// A pause is a time in which the limited queue, or a group, was surely paused: from the
// answer until it could have run out, or a call to resume began.
type pause struct{ from, to Time }

// A claim is a run of a job that has limits.
type claim struct {
	*run
	job      *job
	earliest Time
}

// checkClaimTimes holds the times that the queue gave for its claims against the
// handlers' own, since the other rules of this file rest on them.
func (r *Report) checkClaimTimes(h *history, j *job) {
	if !j.limited && j.group == 0 && j.firstDeadline == 0 {
		return
	}
	for _, run := range j.runs {
		if lag := run.start - run.claimed; run.claimed == 0 || lag < 0 || lag > startWithin && len(h.spellsOver(run)) == 0 {
			r.object(Misdated, j, "claimed at %d", run.claimed)
		}
	}
}

func (r *Report) checkDeadline(h *history, j *job) {
	for _, run := range j.runs {
		// A deadline is a millisecond, and lasts to its end.
		if j.lastDeadline > 0 && h.earliestClaim(run) >= j.lastDeadline+millisecond {
			r.object(Late, j, "claimed at %d, with the deadline %d", run.claimed, j.lastDeadline)
		}
	}
	if d := h.dead[j.key]; causes[d.cause] == "expired" && (j.firstDeadline == 0 || d.at <= j.firstDeadline) {
		r.object(Expired, j, "at %d, with the deadline %d", d.at, j.firstDeadline)
	}
}

func (r *Report) checkLimitedQueue(h *history) {
	claims := h.claims(func(j *job) bool { return j.limited })
	r.Limited, r.Pauses = len(claims), len(h.pauses["-"])
	r.checkPauses(Paused, h.pauses["-"], claims)
	r.checkRate(TooFast, h.limits, claims)
	r.MostAtOnce = r.checkConcurrency(TooMany, h, h.limits, claims)
	r.checkUrgent(h, claims)
}

// claims returns those of some jobs, in their order. It leaves out those that a failover can have undone.
func (h *history) claims(of func(*job) bool) (claims []claim) {
	for _, j := range h.jobs {
		for _, run := range j.runs {
			if of(j) && !h.mayUndoRun(run) {
				claims = append(claims, claim{run, j, h.earliestClaim(run)})
			}
		}
	}
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Or(cmp.Compare(a.claimed, b.claimed), a.job.id-b.job.id) })
	return claims
}

func (r *Report) checkPauses(rule Rule, pauses []pause, claims []claim) {
	for _, p := range pauses {
		for _, c := range between(claims, p.from, p.to) {
			r.object(rule, c.job, "claimed at %d, in the pause from %d to %d", c.claimed, p.from, p.to)
		}
	}
}

// between returns the claims that were surely after from and before to.
func between(claims []claim, from, to Time) []claim {
	claims = claims[sort.Search(len(claims), func(i int) bool { return claims[i].claimed > from }):]
	claims = claims[:sort.Search(len(claims), func(i int) bool { return claims[i].claimed >= to })]
	return slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.earliest <= from })
}

// checkRate judges every window. Of those that end at a claim, the fullest begins
// at the claim that was furthest behind an even pace. It leaves out those that were held up inside their worker.
func (r *Report) checkRate(rule Rule, l limits, claims []claim) {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.claimed-c.earliest > slack })
	behind := func(i int) Time { return claims[i].claimed - Time(i)*l.interval }
	first := 0
	for i, c := range claims {
		if behind(i) > behind(first) {
			first = i
		}
		n, window := i-first+1, c.claimed-claims[first].earliest
		if l.interval > 0 && n > int((window+l.interval-1)/l.interval)+l.burst {
			r.object(rule, c.job, "the last of %d claims in %d µs", n, window)
		}
	}
}

// checkConcurrency counts a run from its claim until its handler returns. If its
// worker was in a fault, it counts for no longer than the lease that the claim renewed.
func (r *Report) checkConcurrency(rule Rule, h *history, l limits, claims []claim) (most int) {
	var ends []Time
	for _, c := range claims {
		end := cmp.Or(c.end, math.MaxInt64)
		if len(h.spellsOver(c.run)) > 0 {
			end = min(end, c.earliest+leaseLeft)
		}
		if end < c.claimed {
			continue
		}
		ends = append(slices.DeleteFunc(ends, func(t Time) bool { return t <= c.claimed }), end)
		most = max(most, len(ends))
		if len(ends) > l.concurrency {
			r.object(rule, c.job, "one of %d at %d", len(ends), c.claimed)
		}
	}
	return most
}

// checkUrgent lets no plain job be claimed while an urgent one waits. The limited
// queue's urgent jobs need no mover, so each is ready when its call is answered.
func (r *Report) checkUrgent(h *history, claims []claim) {
	for _, c := range claims {
		j := c.job
		if !j.urgent || j.key == "" || c.run != j.runs[0] {
			continue
		}
		meanwhile := between(claims, j.calls[len(j.calls)-1].to, c.earliest)
		i := slices.IndexFunc(meanwhile, func(other claim) bool { return !other.job.urgent })
		if i >= 0 && !h.hidesClaim(j.calls[0].from, meanwhile[i].claimed) {
			r.object(Overtaken, j, "job %d was claimed at %d, and this at %d", meanwhile[i].job.id, meanwhile[i].claimed, c.claimed)
		}
	}
}

// hidesClaim reports whether a claim between two times can have reached no
// handler: a fault began while it was under way, or a freeze held up its call and then ended.
func (h *history) hidesClaim(from, to Time) bool {
	_, undone := h.failoverDuring(from, to)
	return undone || slices.ContainsFunc(h.faults, func(f fault) bool {
		near := func(t Time) bool { return from-ackWithin <= t && t <= to+ackWithin }
		return (f.process == "redis" || f.role() == "worker" && f.kind != "stop") &&
			(near(f.from) || near(f.to) && f.kind == "freeze")
	})
}

func (r *Report) flowFigures() string {
	return fmt.Sprintf("runs in the limited queue: %d, at most %d at once\npauses: %d\nticks fired: %d\nticks missed in downtime or in %d pauses: %d\n",
		r.Limited, r.MostAtOnce, r.Pauses, r.Ticks, r.CronPauses, r.MissedTicks)
}
