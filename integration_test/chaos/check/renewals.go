package check

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A chain is one subscription's renewals, whose kind is renamed during the run.
type chain struct {
	schedules, cancel call
	lapsed            bool
	rounds            []Line
}

// A digestKey has had calls that are gathered, one after another.
type digestKey struct {
	confirmed []int
	runs      []Line // each begins with a "digest", and may end with a "digested"
}

func entryOf[T any](entries map[int]*T, id int) *T {
	if entries[id] == nil {
		entries[id] = new(T)
	}
	return entries[id]
}

// readRenewal takes l, and reports true, if it is about a chain or a digest.
func (h *history) readRenewal(process string, l Line) bool {
	l.Word = strings.Clone(l.Word)
	switch l.Event {
	case "subscribe":
		entryOf(h.chains, l.Job).schedules = call{process: process, from: l.At}
	case "unsubscribe":
		c := entryOf(h.chains, l.Job)
		c.schedules.to, c.cancel = l.At, call{process: process, from: l.At}
	case "unsubscribed":
		c := entryOf(h.chains, l.Job)
		c.cancel.to, c.cancel.answer = l.At, l.Word
	case "lapsed":
		entryOf(h.chains, l.Job).lapsed = true
	case "renew":
		c := entryOf(h.chains, l.Job)
		c.rounds = append(c.rounds, l)
	case "item":
		k := entryOf(h.digests, l.Job)
		k.confirmed = append(k.confirmed, l.Number)
	case "digest", "digested":
		k := entryOf(h.digests, l.Job)
		k.runs = append(k.runs, l)
	default:
		return false
	}
	return true
}

// checkChains wants a chain to last until its cancel and no longer, and each of its rounds to be one job.
func (r *Report) checkChains(h *history) {
	for _, id := range slices.Sorted(maps.Keys(h.chains)) {
		c, j := h.chains[id], &job{id: id}
		r.Chains++
		r.Renewals += len(c.rounds)
		if c.cancel.answer == "false" && !c.lapsed && len(h.during(c.cancel)) == 0 {
			r.object(MissedChain, j, "the cancel at %d found no job", c.cancel.to)
		}
		// A schedule that a fault has hit can arrive after the cancel, or after the chain has lapsed.
		if len(h.during(c.schedules)) > 0 && (c.lapsed || c.cancel.from-c.schedules.from > 5*second) {
			continue
		}
		keys := map[int]Line{}
		for _, round := range c.rounds {
			if c.cancel.answer != "" && round.Time > c.cancel.to {
				r.object(MissedChain, j, "round %d was due %d µs after the cancel", round.Number, round.Time-c.cancel.to)
				break
			}
			// A failover can undo an acknowledgement, and so a successor that has run.
			_, mayBeUndone := h.failoverDuring(c.schedules.from, max(round.At, keys[round.Number].At))
			if first, ran := keys[round.Number]; ran && first.Word != round.Word && !mayBeUndone {
				r.object(DoubledRound, j, "round %d ran at %d and at %d, with two idempotency keys", round.Number, first.At, round.At)
				break
			}
			keys[round.Number] = round
		}
	}
}

// checkDigests wants every confirmed item to be in one job, which is done, and the items to come in order.
func (r *Report) checkDigests(h *history) {
	for _, id := range slices.Sorted(maps.Keys(h.digests)) {
		k, j := h.digests[id], &job{id: id}
		slices.SortStableFunc(k.runs, func(a, b Line) int { return cmp.Compare(a.At, b.At) })
		firstIn, done, itemsOf, last := map[int]Line{}, map[int]bool{}, map[Time]Line{}, 0
		differs := func(earlier, later Line) bool { // in a way that no failover explains
			_, mayBeUndone := h.failoverDuring(earlier.At-ackWithin, later.At)
			return (earlier.Time != later.Time || earlier.Word != later.Word) && !mayBeUndone
		}
		for _, run := range k.runs {
			if first, ran := itemsOf[run.Time]; !ran {
				itemsOf[run.Time] = run
			} else if differs(first, run) {
				r.object(WrongItems, j, "one job had the items %s, and then %s", first.Word, run.Word)
			}
			inRun := map[int]bool{}
			for text := range strings.SplitSeq(run.Word, ",") {
				item, _ := strconv.Atoi(text)
				_, isConfirmed := slices.BinarySearch(k.confirmed, item)
				switch first, ran := firstIn[item]; {
				case inRun[item] || ran && differs(first, run):
					r.object(WrongItems, j, "the item %d came in %s, and in %s", item, first.Word, run.Word)
				case !ran && isConfirmed && item < last:
					r.object(WrongItems, j, "the item %d came after %d", item, last)
				case !ran && isConfirmed:
					last = item
				}
				firstIn[item], inRun[item], done[item] = cmp.Or(firstIn[item], run), true, done[item] || run.Event == "digested"
			}
		}
		r.Items += len(k.confirmed)
		for _, item := range k.confirmed {
			if !done[item] {
				r.object(WrongItems, j, "the item %d was never done", item)
			}
		}
	}
}
