package check

import (
	"fmt"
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

// isTick reports whether the recurring job made j. Its number is then minus its tick's Unix time.
func (j *job) isTick() bool { return j.id < 0 }

// checkTicks wants a job for each second from the first tick until the recurring job was removed.
func (r *Report) checkTicks(h *history) {
	fired := func(t Time) bool { return h.jobs[-int(t/second)] != nil }
	for t := h.firstTick; t > 0 && t < h.cronRemoved; t += second {
		first := t
		for t < h.cronRemoved && !fired(t) {
			t += second
		}
		switch n := int((t - first) / second); {
		case n == 0:
		case t >= h.cronRemoved && h.cronRemoved-first <= grace: // they could still have fired
		case t-first >= grace && h.downThroughout(first+fireWithin, min(t, h.cronRemoved)):
			r.MissedTicks += n
		default:
			r.Violations[MissingTick] = append(r.Violations[MissingTick], fmt.Sprintf("%d from %d on", n, first))
		}
	}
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
