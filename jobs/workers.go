package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/store"
)

// WorkerInfo is one pool's part in one queue.
type WorkerInfo struct {
	ID, Queue, Host string
	PID             int
	Started         time.Time
	Concurrency     int
	// Kinds are the kinds and patterns that it has handlers for.
	Kinds []string
	// Processing is how many jobs it holds.
	Processing int
	LeaseEnds  time.Time
	// Expired is true if its lease is over. Its jobs are stuck until they are recovered.
	Expired bool
	// Version is that of its dueq.
	Version string
}

// Workers returns the pools of all queues, by queue and id. If a queue cannot be read,
// as when a cluster's shard is down for 2 s, it returns an error and the others' pools.
func (c *Client) Workers(ctx context.Context) (workers []WorkerInfo, err error) {
	names, err := c.store.QueueNames(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the queues: %w", err)
	}
	pools, errs := c.store.Pools(ctx, names)
	for i, name := range names {
		if err == nil && errs[i] != nil {
			err = fmt.Errorf("the queue %q: %w", name, errs[i])
		}
		slices.SortFunc(pools[i], func(a, b store.Pool) int { return strings.Compare(a.ID, b.ID) })
		for _, p := range pools[i] {
			workers = append(workers, WorkerInfo{
				ID: p.ID, Queue: name, Host: p.Host, PID: p.PID, Started: p.Started, Concurrency: p.Concurrency,
				Kinds: p.Kinds, Processing: p.Holds, LeaseEnds: p.LeaseEnds, Expired: p.Expired,
				Version: p.Version,
			})
		}
	}
	return workers, err
}

// Recover returns to ready the jobs of pools whose lease is over, as a mover
// does by itself. It reports an [EventRecovered] for each, or an [EventDead] at a
// job's fifth crash, also after an error.
//
// Unlike a mover it gives pools no time to renew after a Redis outage, so just
// after one it can make a running job run twice.
func (c *Client) Recover(ctx context.Context, opts ...BulkOption) ([]Event, error) {
	return store.EachQueue(ctx, c.store, func(q *store.Queue) ([]Event, error) {
		pools, err := q.Pools(ctx)
		pools = slices.DeleteFunc(pools, func(p store.Pool) bool { return !p.Expired })
		if err != nil || len(pools) == 0 {
			return nil, err
		}
		if slices.Contains(opts, DryRun()) {
			return c.stuck(ctx, q, pools)
		}
		var events []Event
		for _, p := range pools {
			moved, err := q.Recover(ctx, p.ID)
			for _, m := range moved {
				events = append(events, recovery(q.Name, p.ID, m))
			}
			if err != nil {
				return events, err
			}
		}
		return events, nil
	})
}

// stuck returns what recovering the pools would report.
func (c *Client) stuck(ctx context.Context, q *store.Queue, pools []store.Pool) ([]Event, error) {
	var events []Event
	err := c.walk(ctx, Filter{Queue: q.Name, State: Processing}, func(_ *store.Queue, page []store.Stored) (bool, error) {
		for _, s := range page {
			if slices.ContainsFunc(pools, func(p store.Pool) bool { return p.ID == s.Pool }) {
				events = append(events, recovery(q.Name, s.Pool, s.AfterCrash()))
			}
		}
		return true, nil
	})
	return events, err
}

func recovery(queue, pool string, m store.Moved) Event {
	e := Event{Type: EventRecovered, Ref: refOf(queue, m.ID), Due: m.Due, Worker: pool}
	e.Err = m.Death()
	if e.Err != nil {
		e.Type = EventDead
	}
	return e
}
