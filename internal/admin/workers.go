package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

// A Worker describes one pool in one of the queues that it serves.
type Worker struct {
	ID    string `json:"id"`
	Queue string `json:"queue"`
	store.Profile
	Processing int       `json:"processing"`
	LeaseEnds  time.Time `json:"lease_ends"`
	// Expired is true if its lease is over. Its jobs are stuck until they are recovered.
	Expired bool `json:"expired"`
}

// Workers returns the pools of all queues, by queue and id. If a queue cannot be read, as when a
// cluster's shard is down for 2 s, it returns an error together with the pools of the other queues.
func (a Admin) Workers(ctx context.Context) ([]Worker, error) {
	names, err := a.store.WholeNames(ctx)
	if err != nil {
		return nil, err
	}
	workers := []Worker{}
	pools, errs := a.store.Pools(ctx, names)
	for i, name := range names {
		slices.SortFunc(pools[i], func(a, b store.Pool) int { return strings.Compare(a.ID, b.ID) })
		for _, p := range pools[i] {
			p.Started, p.Kinds = p.Started.UTC(), append([]string{}, p.Kinds...)
			workers = append(workers, Worker{ID: p.ID, Queue: name, Profile: p.Profile, Processing: p.Processing, LeaseEnds: p.LeaseEnds.UTC(), Expired: p.Expired})
		}
	}
	return workers, store.FirstError(names, errs)
}

// Leader returns the id of the mover that leads, or "" if none does.
func (a Admin) Leader(ctx context.Context) (string, error) { return a.store.Leader(ctx) }

// A Relay is the state of a source, as its leading relay last reported it.
type Relay = store.RelayState

// Relays returns the relays that lead, by source. Each reports once a second,
// and one that has died is listed for 15 s more.
func (a Admin) Relays(ctx context.Context) ([]Relay, error) {
	relays, err := a.store.Relays(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the relays' states: %w", err)
	}
	return relays, nil
}

// longestGrace limits how long Recover waits for pools to renew their leases. It is the default
// lease: a pool with a longer lease renews just as often.
const longestGrace = 10 * time.Second

// Recover returns to ready the jobs of pools whose lease is over, as a mover does by itself. It
// reports an EventRecovered for each, or an EventDead at a job's fifth crash, even if it also
// returns an error.
//
// After an outage of Redis every lease is over, so Recover first gives those pools time to renew,
// as a mover that has just started does.
func (a Admin) Recover(ctx context.Context, dryRun bool) ([]jobs.Event, error) {
	names, err := a.store.WholeNames(ctx)
	if err != nil {
		return nil, err
	}
	var grace time.Duration
	expired := map[string]bool{}        // by queue and pool
	all, _ := a.store.Pools(ctx, names) // a queue that cannot be read fails again below
	for i, pools := range all {
		for _, p := range pools {
			if p.Expired {
				expired[names[i]+" "+p.ID], grace = true, max(grace, min(p.Lease, longestGrace))
			}
		}
	}
	if !dryRun && !wait.Sleep(ctx, grace, nil) {
		return nil, ctx.Err()
	}
	parts := store.PartNames(names...)
	events, errs := store.ReadQueues(ctx, a.store, parts, nil, func(q *store.Queue) (events []jobs.Event, err error) {
		pools, err := q.Pools(ctx)
		pools = slices.DeleteFunc(pools, func(p store.Pool) bool { return !p.Expired || !expired[q.Whole().Name+" "+p.ID] })
		if err == nil && dryRun && len(pools) > 0 {
			return previewRecovery(ctx, q, pools)
		}
		for i := 0; i < len(pools) && err == nil; i++ {
			var moved []store.Moved
			moved, err = q.Recover(ctx, pools[i].ID)
			for _, m := range moved {
				events = append(events, recoveryEvent(q.Whole().Name, pools[i].ID, m))
			}
		}
		if len(events) > 0 {
			q.NoteActivity(ctx, "recovered "+textfmt.Count(len(events), "job"))
		}
		return events, err
	})
	return slices.Concat(events...), store.FirstError(parts, errs)
}

// previewRecovery returns the events that recovering the pools' jobs would report.
func previewRecovery(ctx context.Context, q *store.Queue, pools []store.Pool) (events []jobs.Event, err error) {
	for j, err := range (selection.Jobs{Queue: q.Whole(), State: store.Processing}).All(ctx) {
		if err != nil {
			return events, err
		}
		if q.Owns(j.Key) && slices.ContainsFunc(pools, func(p store.Pool) bool { return p.ID == j.Pool }) {
			events = append(events, recoveryEvent(q.Whole().Name, j.Pool, j.AfterCrash()))
		}
	}
	return events, nil
}

func recoveryEvent(queue, pool string, m store.Moved) jobs.Event {
	job := jobs.Ref{Queue: queue, Kind: m.Kind, Key: m.Key}
	e := jobs.Event{Type: jobs.EventRecovered, Ref: job, Due: m.Due, Worker: pool, Err: m.Death()}
	if e.Err != nil {
		e.Type = jobs.EventDead
	}
	return e
}
