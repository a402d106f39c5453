package jobs

import (
	"context"
	"fmt"
	"slices"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/timetext"
)

// Findings are all that is known of a key.
type Findings struct {
	// Jobs are the key's jobs, in any queue and of any kind.
	Jobs []FoundJob
	// History is the key's outcomes, newest first, at most 100 from each queue.
	History []Event
}

// A FoundJob is a job, and why it is where it is.
type FoundJob struct {
	Info
	// Why is for people to read. Its wording may change.
	Why string
}

const maxFoundEvents = 100

// Find answers "what became of order 123?". It looks for a key in every queue,
// kind and history.
//
// It also finds the keys that are this one, "@" and more, as relays and recurring
// jobs make them: up to 100 jobs in each queue. That takes a scan, which in a
// queue of over 100,000 jobs may miss those far from the front of their state.
func (c *Client) Find(ctx context.Context, key string) (Findings, error) {
	if err := c.store().Limits.CheckKey(key); err != nil {
		return Findings{}, err
	}
	parts, err := store.EachQueue(ctx, c.store(), func(q *store.Queue) ([]Findings, error) {
		// The jobs first: one that finishes in between is then in the history.
		matches, err := c.findJobs(ctx, q, key)
		if err != nil {
			return nil, err
		}
		part := Findings{Jobs: matches}
		err = q.TimedHistory(ctx, key, func(p record.HistoryEntry) bool {
			part.History = append(part.History, pastEvent(q.Name, p))
			return len(part.History) < maxFoundEvents
		})
		return []Findings{part}, err
	})
	var all Findings
	for _, part := range parts {
		all.Jobs, all.History = append(all.Jobs, part.Jobs...), append(all.History, part.History...)
	}
	slices.SortStableFunc(all.History, func(a, b Event) int { return b.End.Compare(a.End) })
	return all, err
}

func (c *Client) findJobs(ctx context.Context, q *store.Queue, key string) ([]FoundJob, error) {
	kinds, err := q.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	ids := make([]record.ID, len(kinds))
	for i, kind := range kinds {
		ids[i] = record.ID{Kind: kind, Key: key}
	}
	timed, err := q.Timed(ctx, key)
	if err != nil {
		return nil, err
	}
	stored, err := q.Get(ctx, append(ids, timed...)...)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	var s queueSnapshot
	if s.stats, err = q.Stats(ctx); err != nil {
		return nil, err
	}
	if s.pools, err = q.Pools(ctx); err != nil {
		return nil, err
	}
	if s.leader, err = c.Leader(ctx); err != nil {
		return nil, err
	}
	matches := make([]FoundJob, len(stored))
	for i := range stored {
		matches[i] = FoundJob{Info: infoOf(q, &stored[i]), Why: s.explain(&stored[i])}
	}
	return matches, nil
}

// A queueSnapshot is the state of a queue that explains why its jobs wait.
type queueSnapshot struct {
	stats  store.Stats
	pools  []store.Pool
	leader string
}

func (s *queueSnapshot) explain(j *store.Stored) string {
	switch j.State {
	case store.Scheduled:
		return s.explainScheduled(j)
	case store.Ready:
		return s.explainReady(j)
	case store.Processing:
		if !slices.ContainsFunc(s.pools, func(p store.Pool) bool { return p.ID == j.Pool && !p.Expired }) {
			return "stuck: its worker's lease is over, and it waits for a mover or `dueq recover`"
		}
		return "running for " + timetext.FormatRounded(s.stats.Now.Sub(j.Since))
	default:
		return "dead: " + j.Reason()
	}
}

func (s *queueSnapshot) explainScheduled(j *store.Stored) string {
	wait := j.Due.Sub(s.stats.Now)
	switch {
	case wait <= 0 && s.leader == "":
		return "overdue by " + timetext.FormatRounded(-wait) + ", because no mover leads: start `dueq mover`"
	case wait <= 0:
		return "due, and about to be made ready"
	case j.Cause == record.Waiting:
		return "put off, because a worker could not handle it; offered again in " + timetext.FormatRounded(wait)
	case j.Attempts > 0:
		return fmt.Sprintf("attempt %d failed; the next is due in %s", j.Attempts, timetext.FormatRounded(wait))
	default:
		return "due in " + timetext.FormatRounded(wait)
	}
}

func (s *queueSnapshot) explainReady(j *store.Stored) string {
	handles := func(p store.Pool) bool {
		return !p.Expired && slices.ContainsFunc(p.Kinds, func(kind string) bool { return dispatch.Match(kind, j.Kind) })
	}
	switch flow := s.stats.Flow; {
	case !j.StartBy.IsZero() && j.StartBy.Before(s.stats.Now):
		return "past its deadline: it will not run, and is dead when its turn comes"
	case flow.Paused && flow.Resumes.IsZero():
		return "due, but the queue is paused: run `dueq queue resume`"
	case flow.Paused:
		return "due, but the queue is paused for another " + timetext.FormatRounded(flow.Resumes.Sub(s.stats.Now))
	case s.stats.Pools == 0:
		return "due, but the queue has no worker: start `dueq worker`"
	case !slices.ContainsFunc(s.pools, handles):
		return "due, but none of the queue's workers has a handler for its kind"
	case flow.Concurrency > 0 && store.Held(s.pools) >= flow.Concurrency:
		return fmt.Sprintf("due, and waits for the queue's limit of %d at a time (%d ready)", flow.Concurrency, s.stats.Ready)
	case flow.Rate.Starts > 0:
		return fmt.Sprintf("due, and waits for its turn at the queue's rate of %s (%d ready)", Rate(flow.Rate), s.stats.Ready)
	default:
		return fmt.Sprintf("due, and waits for a free worker (%d ready, %d processing)", s.stats.Ready, s.stats.Processing)
	}
}
