package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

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
	// Gaps say where the search was cut short, or could not read. With none, it was complete.
	Gaps []Gap
}

// A Gap is a reason why [Findings] may lack something.
type Gap struct {
	// Queues are those that it applies to. It is empty if they are not known.
	Queues []string
	// Why is for people to read. Its wording may change.
	Why string
}

// String gives the reason, and the first few queues.
func (g Gap) String() string {
	const shown = 5
	switch n := len(g.Queues); {
	case n == 0:
		return g.Why
	case n == 1:
		return "queue " + g.Queues[0] + ": " + g.Why
	case n <= shown:
		return "queues " + strings.Join(g.Queues, ", ") + ": " + g.Why
	default:
		return fmt.Sprintf("queues %s and %d more: %s", strings.Join(g.Queues[:shown], ", "), n-shown, g.Why)
	}
}

// addGap notes a queue's gap. Queues with the same reason share one.
func (f *Findings) addGap(queue, why string) {
	at := slices.IndexFunc(f.Gaps, func(g Gap) bool { return g.Why == why })
	if at < 0 {
		at, f.Gaps = len(f.Gaps), append(f.Gaps, Gap{Why: why})
	}
	f.Gaps[at].Queues = append(f.Gaps[at].Queues, queue)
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
//
// If a queue cannot be read, as when a cluster's shard is down, Find returns an
// error and also what the others hold. Gaps names all that it may have missed.
func (c *Client) Find(ctx context.Context, key string) (Findings, error) {
	if err := c.store().Limits.CheckKey(key); err != nil {
		return Findings{}, err
	}
	var all Findings
	names, err := c.store().QueueNamesPromptly(ctx)
	if err != nil {
		names = slices.Compact(slices.Sorted(slices.Values(append(names, DefaultQueue))))
		all.Gaps = []Gap{{Why: "only the default queue and those that this process has used were searched: cannot " + err.Error()}}
	}
	noMover := sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(ctx, store.ShardPatience)
		defer cancel()
		id, err := c.Leader(ctx)
		return err == nil && id == ""
	})
	parts, errs := store.ReadQueues(ctx, c.store(), names, func(q *store.Queue) (queueFindings, error) {
		return findInQueue(ctx, q, key, noMover)
	})
	for i, part := range parts {
		all.Jobs, all.History = append(all.Jobs, part.jobs...), append(all.History, part.history...)
		for _, why := range part.gaps {
			all.addGap(names[i], why)
		}
		if errs[i] != nil {
			all.addGap(names[i], "cannot be read: "+errs[i].Error())
			err = cmp.Or(err, fmt.Errorf("the queue %q: %w", names[i], errs[i]))
		}
	}
	slices.SortStableFunc(all.History, func(a, b Event) int { return b.End.Compare(a.End) })
	return all, err
}

// queueFindings are one queue's part of the Findings.
type queueFindings struct {
	jobs    []FoundJob
	history []Event
	gaps    []string
}

func findInQueue(ctx context.Context, q *store.Queue, key string, noMover func() bool) (found queueFindings, err error) {
	timed, err := q.Timed(ctx, key)
	if err != nil {
		return found, err
	}
	if timed.TooMany {
		found.gaps = append(found.gaps, fmt.Sprintf("more than %d jobs have keys that begin with this one and @: list them by key prefix", len(timed.IDs)))
	}
	if timed.Partial {
		found.gaps = append(found.gaps, "too large to scan whole, so keys that begin with this one and @ may be missing: list them by key prefix")
	}
	// The jobs first: one that finishes in between is then in the history.
	if found.jobs, err = findJobs(ctx, q, key, timed.IDs, noMover); err != nil {
		return found, err
	}
	err = q.TimedHistory(ctx, key, func(p record.HistoryEntry) bool {
		if len(found.history) == maxFoundEvents {
			found.gaps = append(found.gaps, fmt.Sprintf("only the newest %d outcomes are shown", maxFoundEvents))
			return false
		}
		found.history = append(found.history, pastEvent(q.Name, p))
		return true
	})
	return found, err
}

func findJobs(ctx context.Context, q *store.Queue, key string, timed []record.ID, noMover func() bool) ([]FoundJob, error) {
	kinds, err := q.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	ids := make([]record.ID, len(kinds))
	for i, kind := range kinds {
		ids[i] = record.ID{Kind: kind, Key: key}
	}
	stored, err := q.Get(ctx, append(ids, timed...)...)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	s := queueSnapshot{noMover: noMover()}
	if s.stats, err = q.Stats(ctx); err != nil {
		return nil, err
	}
	if s.pools, err = q.Pools(ctx); err != nil {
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
	stats store.Stats
	pools []store.Pool
	// noMover is false also if the lock cannot be read.
	noMover bool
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
	case wait <= 0 && s.noMover:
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
	case s.stats.Hold == store.HeldByConcurrency, flow.Concurrency > 0 && store.Held(s.pools) >= flow.Concurrency:
		return fmt.Sprintf("due, and waits for the queue's limit of %d at a time (%d ready)", flow.Concurrency, s.stats.Ready)
	case s.stats.Hold == store.HeldByRate:
		return fmt.Sprintf("due, and waits for its turn at the queue's rate of %s (%d ready)", Rate(flow.Rate), s.stats.Ready)
	case j.Crashes >= store.SuspectCrashes:
		return fmt.Sprintf("due, but a suspect: its worker has died under it %d times, and each pool runs suspects one at a time (%d ready)",
			j.Crashes, s.stats.Suspects)
	default:
		return fmt.Sprintf("due, and waits for a free worker (%d ready, %d processing)", s.stats.Ready, s.stats.Processing)
	}
}
