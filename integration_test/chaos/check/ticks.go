package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// grace is how late a tick may be and still fire.
	grace = 5 * second
	// takeover is how soon a mover leads, after the leader's fault begins or Redis's ends.
	takeover = 4 * second
	// fireWithin is how soon a leader fires a tick, on a loaded machine.
	fireWithin = second / 2
)

// ticksPerCron numbers the job of a tick: minus the sum of its Unix time and this many for each cron before its own.
const ticksPerCron = 10_000_000_000

// isTick reports whether a recurring job made j.
func (j *job) isTick() bool { return j.id < 0 }

// A cron is a recurring job.
type cron struct {
	first, period, removed Time
	skipMissed             bool
	pauses                 []cronPause
}

// A cronPause has the times at which the calls to pause and to resume began and were answered.
type cronPause struct{ asked, paused, resuming, resumed Time }

func (c *cron) notePause(l Line) {
	if l.Event == "cronpause" {
		c.pauses = append(c.pauses, cronPause{asked: l.At})
		return
	}
	switch p := &c.pauses[len(c.pauses)-1]; l.Event {
	case "cronpaused":
		p.paused = l.At
	case "cronresume":
		p.resuming = l.At
	case "cronresumed":
		p.resumed = l.At
	}
}

// mayBePaused reports whether a pause can have skipped the tick t, which includes a tick that was late.
func (c *cron) mayBePaused(t Time) bool {
	return slices.ContainsFunc(c.pauses, func(p cronPause) bool { return p.asked-grace <= t && t <= p.resumed })
}

// checkTicks wants a job for each tick of each recurring job, from its first until it was removed.
func (r *Report) checkTicks(h *history) {
	for _, number := range slices.Sorted(maps.Keys(h.crons)) {
		c := h.crons[number]
		jobOf := func(t Time) *job { return h.jobs[-(number*ticksPerCron + int(t/second))] }
		fired := func(t Time) bool { return jobOf(t) != nil }
		r.CronPauses += len(c.pauses)
		for t := c.first; t < c.removed; t += c.period {
			// A mover that is late can fire a tick of the pause after the resume, so go by the job's start.
			if j := jobOf(t); j != nil && slices.ContainsFunc(c.pauses, func(p cronPause) bool { return p.paused < t && j.runs[0].start < p.resuming }) {
				r.Violations[PausedTick] = append(r.Violations[PausedTick], fmt.Sprintf("cron %d: at %d", number, t))
			}
		}
		for t := c.first; t < c.removed; t += c.period {
			if !fired(t) && c.mayBePaused(t) {
				r.MissedTicks++
				continue
			}
			first := t
			for t < c.removed && !fired(t) && !c.mayBePaused(t) {
				t += c.period
			}
			switch n := int((t - first) / c.period); {
			case n == 0:
			case t >= c.removed && c.removed-first <= grace: // they could still have fired
			case h.explainsWiderGap(c, first, t, fired):
				r.MissedTicks += n
			default:
				r.Violations[MissingTick] = append(r.Violations[MissingTick], fmt.Sprintf("cron %d: %d from %d on", number, n, first))
			}
		}
	}
}

// explainsWiderGap is explainsGap for a gap that may begin or end in a pause, which hides how long it was.
func (h *history) explainsWiderGap(c *cron, first, next Time, fired func(Time) bool) bool {
	for from := first; from >= c.first && !fired(from); from -= c.period {
		for to := next; to < c.removed+c.period && !fired(to-c.period); to += c.period {
			if h.explainsGap(c, from, to) {
				return true
			}
		}
	}
	return false
}

// explainsGap reports whether downtime took c's ticks from first until next, which fired.
func (h *history) explainsGap(c *cron, first, next Time) bool {
	latestMissed := next
	if c.skipMissed {
		latestMissed -= c.period
	}
	// The downtime outlasted the first tick's grace, and ended before the tick after the latest that it took.
	return latestMissed+c.period > first+grace && h.downThroughout(first+fireWithin, min(max(latestMissed, first+grace), c.removed))
}

func (h *history) downThroughout(from, to Time) bool {
	for t := from; t <= to; t += 10 * millisecond {
		if !h.down(t) {
			return false
		}
	}
	return true
}

// down reports whether faults can have left no mover leading at t: Redis was
// away, the lock was changing hands, or every mover was away.
func (h *history) down(t Time) bool {
	away := map[string]bool{}
	for _, f := range h.faults {
		switch {
		case t < f.from || t > f.to+takeover:
		case f.process == "redis", f.role() == "mover" && f.kind != "stop" && t <= f.from+takeover:
			return true
		case f.role() == "mover":
			away[place(f.process)] = true
		}
	}
	return len(away) > 0 && len(away) == len(h.movers)
}

// place is "mover2" for the process "mover2.5".
func place(process string) string {
	name, _, _ := strings.Cut(process, ".")
	return name
}
