package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// Findings are everything that [Client.Find] learned about a key.
type Findings struct {
	// Jobs are the key's jobs, in any queue and of any kind.
	Jobs []FoundJob
	// History is the key's outcomes, newest first, at most 100 from each queue.
	History []Event
	// Taken lists the jobs in History that are done but still reserve their key. See [UniqueFor].
	Taken []TakenKey
	// Crons are the recurring jobs that have the key as their name.
	Crons []CronInfo
	// Gaps say where the search was cut short or could not read data. If there are no gaps, the
	// search was complete.
	Gaps []Gap
}

// A TakenKey is the key of a done job that [UniqueFor] still reserves. Scheduling the key before
// the time Until gives a [Duplicate].
type TakenKey struct {
	Ref
	Until time.Time
}

// A Gap is a reason why [Findings] may lack something.
type Gap struct {
	// Queues are the queues that the gap applies to. It is empty if they are not known.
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

// addGap records a gap for a queue. Queues with the same reason share one Gap.
func (f *Findings) addGap(queue, why string) {
	at := slices.IndexFunc(f.Gaps, func(g Gap) bool { return g.Why == why })
	if at < 0 {
		at, f.Gaps = len(f.Gaps), append(f.Gaps, Gap{Why: why})
	}
	if gap, whole := &f.Gaps[at], record.WholeName(queue); whole == queue || !slices.Contains(gap.Queues, whole) {
		gap.Queues = append(gap.Queues, whole)
	}
}

// A FoundJob is a job, with an explanation of its current state.
type FoundJob struct {
	Info
	// Why is for people to read. Its wording may change.
	Why string
}

const maxFoundEvents = 100

// Find answers "what became of order 123?". It looks for a key in every queue, kind and history.
//
// It also finds keys that start with key followed by "@", which relays and recurring jobs make: up
// to 100 jobs in each queue. That takes a scan, which in a queue of over 100,000 jobs may miss jobs
// that are far from the front of the listing of their state.
//
// If a queue cannot be read, as when a cluster's shard is down, Find returns an error together with
// what it found in the other queues. Gaps lists everything that the search may have missed.
func (c *Client) Find(ctx context.Context, key string) (Findings, error) {
	if err := c.store.Limits.CheckKey(key); err != nil {
		return Findings{}, err
	}
	var all Findings
	names, err := c.store.QueueNamesPromptly(ctx)
	if err != nil {
		names = slices.Compact(slices.Sorted(slices.Values(append(names, DefaultQueue))))
		all.Gaps = []Gap{{Why: "only the default queue and those that this process has used were searched: cannot " + err.Error()}}
	}
	noMover := doctor.NoMover(ctx, c.store)
	parts, errs := store.ReadQueues(ctx, c.store, names, store.SkipWithoutKey[Findings](key), func(q *store.Queue) (Findings, error) {
		return findInQueue(ctx, q, key, noMover)
	})
	for i := range parts {
		err = cmp.Or(err, all.merge(names[i], &parts[i], errs[i]))
	}
	slices.SortStableFunc(all.History, func(a, b Event) int { return b.End.Compare(a.End) })
	return all, err
}

// FindJob is Find for one job: it returns the job with an explanation of its state, and the history
// of its queue, kind and key.
func (in internals) FindJob(ctx context.Context, job Ref) (all Findings, err error) {
	q, err := in.client.locate(job)
	if err != nil {
		return Findings{}, err
	}
	var found Findings
	found.Jobs, err = explainJobs(ctx, q, []record.ID{job.id()}, doctor.NoMover(ctx, in.Store))
	if err == nil {
		err = q.History(ctx, job.Key, func(p record.HistoryEntry) bool { return p.Kind != job.Kind || found.addEvent(q, p) })
	}
	if err == nil {
		found.Taken, err = findTaken(ctx, q, found.History)
	}
	err = all.merge(q.Name, &found, err)
	return all, err
}

// merge adds one queue's findings to f. If the search of that queue failed, merge records the error
// as a gap and returns it.
func (f *Findings) merge(queue string, found *Findings, err error) error {
	f.Jobs, f.History = append(f.Jobs, found.Jobs...), append(f.History, found.History...)
	f.Taken, f.Crons = append(f.Taken, found.Taken...), append(f.Crons, found.Crons...)
	for _, gap := range found.Gaps {
		f.addGap(queue, gap.Why)
	}
	if err == nil {
		return nil
	}
	f.addGap(queue, "cannot be read: "+err.Error())
	return fmt.Errorf("the queue %q: %w", queue, err)
}

// addEvent appends a history entry to one queue's findings, and reports whether there was room.
func (f *Findings) addEvent(q *store.Queue, entry record.HistoryEntry) bool {
	if len(f.History) == maxFoundEvents {
		f.addGap(q.Name, fmt.Sprintf("only the newest %d outcomes are shown", maxFoundEvents))
		return false
	}
	f.History = append(f.History, historyEvent(q.Name, entry))
	return true
}

func findInQueue(ctx context.Context, q *store.Queue, key string, noMover func() bool) (found Findings, err error) {
	suffixed, err := q.FindSuffixed(ctx, key)
	if err != nil {
		return found, err
	}
	if suffixed.TooMany {
		found.addGap(q.Name, fmt.Sprintf("more than %d jobs have keys that begin with this one and @: list them by key prefix", len(suffixed.IDs)))
	}
	if suffixed.Partial {
		found.addGap(q.Name, "too large to scan whole, so keys that begin with this one and @ may be missing: list them by key prefix")
	}
	kinds, err := q.Kinds(ctx)
	if err != nil {
		return found, err
	}
	ids := make([]record.ID, len(kinds))
	for i, kind := range kinds {
		ids[i] = record.ID{Kind: kind, Key: key}
	}
	// Read the jobs before the history, so that a job that finishes in between is found in the
	// history.
	if found.Jobs, err = explainJobs(ctx, q, append(ids, suffixed.IDs...), noMover); err != nil {
		return found, err
	}
	if err = q.SuffixedHistory(ctx, key, func(p record.HistoryEntry) bool { return found.addEvent(q, p) }); err != nil {
		return found, err
	}
	if found.Taken, err = findTaken(ctx, q, found.History); err != nil {
		return found, err
	}
	cron, exists, err := q.Cron(ctx, key)
	if exists {
		found.Crons = []CronInfo{cronInfo(q, &cron)}
	}
	if errors.Is(err, ErrInvalid) { // not every key can be a name
		err = nil
	}
	return found, err
}

func findTaken(ctx context.Context, q *store.Queue, history []Event) (taken []TakenKey, err error) {
	var ids []record.ID
	for _, e := range history {
		if e.Type == EventDone && !slices.Contains(ids, e.id()) {
			ids = append(ids, e.id())
		}
	}
	ends, err := q.TakenUntil(ctx, ids...)
	for i, until := range ends {
		if !until.IsZero() {
			taken = append(taken, TakenKey{Ref: refOf(q.Name, ids[i]), Until: until})
		}
	}
	return taken, err
}

// explainJobs returns the jobs among ids that exist, each with an explanation of its state.
func explainJobs(ctx context.Context, q *store.Queue, ids []record.ID, noMover func() bool) ([]FoundJob, error) {
	stored, err := q.Get(ctx, ids...)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	reasons, err := doctor.Explain(ctx, q, stored, noMover)
	found := make([]FoundJob, len(reasons))
	for i, why := range reasons {
		found[i] = FoundJob{Info: infoOf(q, &stored[i]), Why: why}
	}
	return found, err
}
