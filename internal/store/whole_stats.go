package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/dueq-go/dueq/internal/wait"
)

// Stats adds up the counts of all parts.
func (w Whole) Stats(ctx context.Context) (Stats, error) {
	if w.parts == 1 {
		return w.First().Stats(ctx)
	}
	stats, errs := w.store.Survey(ctx, []string{w.Name})
	return stats[0], errs[0]
}

// joinStats returns the Stats of a queue with parts. Such a queue has no groups.
func joinStats(parts []Stats) Stats {
	sum := Stats{Parts: parts, Totals: map[string]int64{}, Room: parts[0].Room, NextStart: parts[0].NextStart}
	for i := range parts {
		p := &parts[i]
		sum.Scheduled, sum.Ready, sum.Processing, sum.Dead = sum.Scheduled+p.Scheduled, sum.Ready+p.Ready, sum.Processing+p.Processing, sum.Dead+p.Dead
		sum.Suspects, sum.Retrying, sum.Detached = sum.Suspects+p.Suspects, sum.Retrying+p.Retrying, sum.Detached+p.Detached
		sum.DueInMinute, sum.DueInHour, sum.DueInDay = sum.DueInMinute+p.DueInMinute, sum.DueInHour+p.DueInHour, sum.DueInDay+p.DueInDay
		sum.RecentlyDead += p.RecentlyDead
		sum.Recent.Done, sum.Recent.Failed = sum.Recent.Done+p.Recent.Done, sum.Recent.Failed+p.Recent.Failed
		for name, n := range p.Totals {
			sum.Totals[name] += n
		}

		if p.Now.After(sum.Now) {
			sum.Now = p.Now
		}
		sum.NextDue, sum.NextReadyDue = wait.Earliest(sum.NextDue, p.NextDue), wait.Earliest(sum.NextReadyDue, p.NextReadyDue)
		sum.NextTick, sum.OldestStart = wait.Earliest(sum.NextTick, p.NextTick), wait.Earliest(sum.OldestStart, p.OldestStart)
		if p.NextStart.Before(sum.NextStart) {
			sum.NextStart = p.NextStart
		}

		// A pool works on every part.
		sum.Pools, sum.ExpiredPools, sum.AnyNotReady = max(sum.Pools, p.Pools), max(sum.ExpiredPools, p.ExpiredPools), sum.AnyNotReady || p.AnyNotReady
		sum.Room, sum.LimitedBy, sum.LastPutOff = min(sum.Room, p.Room), max(sum.LimitedBy, p.LimitedBy), cmp.Or(sum.LastPutOff, p.LastPutOff)
		sum.Flow.add(p.Flow)
		if p.Flow.Paused {
			sum.PausedParts++
		}
	}
	if sum.PausedParts == len(parts) {
		sum.Flow.Paused, sum.Flow.Resumes = true, parts[0].Flow.Resumes
	}
	return sum
}

// add adds a part's share of the limits.
func (f *Flow) add(part Flow) {
	f.Rate = Rate{Starts: f.Rate.Starts + part.Rate.Starts, Per: max(f.Rate.Per, part.Rate.Per), Burst: f.Rate.Burst + part.Rate.Burst}
	f.Concurrency, f.Capacity, f.Slack = f.Concurrency+part.Concurrency, f.Capacity+part.Capacity, max(f.Slack, part.Slack)
}

// Pools returns each pool once, with the jobs that it has from all parts.
func (w Whole) Pools(ctx context.Context) ([]Pool, error) {
	parts, err := ReadParts(w, func(q *Queue) ([]Pool, error) { return q.Pools(ctx) })
	return joinPools(parts), err
}

// joinPools gives each pool the lease that ends first.
func joinPools(parts [][]Pool) (all []Pool) {
	indexes := map[string]int{}
	for _, p := range slices.Concat(parts...) {
		i, known := indexes[p.ID]
		if !known {
			indexes[p.ID], all = len(all), append(all, p)
			continue
		}
		sum := &all[i]
		sum.Processing, sum.Overruns = sum.Processing+p.Processing, append(sum.Overruns, p.Overruns...)
		sum.LeaseEnds, sum.Expired = wait.Earliest(sum.LeaseEnds, p.LeaseEnds), sum.Expired || p.Expired
	}
	return all
}

// Servers returns the address of each part's server, or "" where that is not known.
func (w Whole) Servers(ctx context.Context) []string {
	servers := make([]string, w.parts)
	for server, indexes := range w.store.byServer(ctx, PartNames(w.Name)) {
		for _, i := range indexes {
			servers[i] = server
		}
	}
	return servers
}
