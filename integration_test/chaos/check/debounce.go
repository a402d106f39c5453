package check

import (
	"cmp"
	"maps"
	"slices"
)

// A debouncedKey has had calls, each confirmed before the next and with a higher job number.
type debouncedKey struct {
	calls []call
	last  int
	runs  []*run
}

func (h *history) debouncedKey(id int) *debouncedKey {
	key := id / 10
	if h.debounced[key] == nil {
		h.debounced[key] = &debouncedKey{}
	}
	return h.debounced[key]
}

// checkDebounced wants a key's runs to come one at a time, and its last payload to be done and to be the last that runs.
func (r *Report) checkDebounced(h *history) {
	for _, key := range slices.Sorted(maps.Keys(h.debounced)) {
		k := h.debounced[key]
		r.Debounced++
		slices.SortFunc(k.runs, func(a, b *run) int { return cmp.Compare(a.start, b.start) })
		j := &job{id: k.last, runs: k.runs}
		for i, later := range k.runs {
			// A run that was lost can also begin late, on a worker that was frozen.
			_, lost := h.undoing(later, k.runs)
			if !lost && slices.ContainsFunc(k.runs[:i], func(run *run) bool { return h.outlasts(run, later.start, k.runs) }) {
				r.object(Overlap, j, "%d began during an earlier run", later.id)
			}
		}
		// The first try of a call that a fault hit can arrive after later calls.
		if !slices.ContainsFunc(k.calls[:max(len(k.calls)-1, 0)], func(c call) bool { return len(h.during(c)) > 0 }) {
			r.checkLastPayload(h, j)
		}
	}
}

func (r *Report) checkLastPayload(h *history, j *job) {
	done := firstDone(h.lasting(slices.DeleteFunc(slices.Clone(j.runs), func(run *run) bool { return run.id != j.id })))
	if done == nil {
		r.object(Stale, j, "the last payload was never done")
	} else if slices.ContainsFunc(j.runs, func(run *run) bool { return run.id != j.id && h.outlasts(run, done.end, j.runs) }) {
		r.object(Stale, j, "an earlier payload ran after it")
	}
}
