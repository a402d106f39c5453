package check

import (
	"cmp"
	"maps"
	"slices"
)

// A member of a campaign saves a step, waits for a signal, sleeps, and has the step's value for its
// result. Its number is one to nine past that of the campaign's summary, which is a multiple of ten.
type member struct {
	confirmed    bool
	steps, waits []int // as each run saw them; a wait that timed out is 0
	results      []int
	signal       string
	seen         []Time // when a run passed its step or wait
	finished     Time   // for the first time
}

// readMember takes l, and reports true, if it is about a member.
func (h *history) readMember(l Line) bool {
	m := cmp.Or(h.members[l.Job], &member{})
	switch l.Event {
	case "member":
		m.confirmed = true
	case "step":
		m.steps, m.seen = append(m.steps, l.Number), append(m.seen, l.At)
	case "waited":
		m.waits, m.seen = append(m.waits, l.Number), append(m.seen, l.At)
	case "result":
		m.results = append(m.results, l.Number)
	case "signal":
		m.signal = l.Word
	case "finish":
		m.finished = min(cmp.Or(m.finished, l.At), l.At)
	default:
		return false
	}
	h.members[l.Job] = m
	return true
}

func (r *Report) checkCampaigns(h *history) {
	for _, id := range slices.Sorted(maps.Keys(h.members)) {
		m, j := h.members[id], &job{id: id}
		r.Members++
		if m.finished == 0 || len(m.steps) == 0 || len(m.waits) == 0 {
			r.object(Lost, j, "a member of a campaign never finished")
			continue
		}
		if summary := h.jobs[id-id%10]; m.confirmed && summary != nil && len(summary.runs) > 0 && summary.runs[0].start < m.finished {
			r.object(TooSoon, summary, "the member %d finished at %d", id, m.finished)
		}
		if slices.ContainsFunc(m.seen, func(t Time) bool { _, undone := h.failoverDuring(t-slack, t); return undone }) {
			continue
		}
		if slices.Min(m.steps) != slices.Max(m.steps) || slices.Min(m.waits) != slices.Max(m.waits) {
			r.object(Replayed, j, "its step gave %v, and its wait %v", m.steps, m.waits)
		}
		// One that is repeated after a lost reply may find no job.
		if want, known := map[string]int{"kept": id, "duplicate": id, "too_late": 0}[m.signal]; known && m.waits[0] != want {
			r.object(LostSignal, j, "the signal was %s, and the wait gave %d", m.signal, m.waits[0])
		}
		if len(m.results) > 0 && m.results[0] != m.steps[0] {
			r.object(WrongResult, j, "%d, want %d", m.results[0], m.steps[0])
		}
	}
}
