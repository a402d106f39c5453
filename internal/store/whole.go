package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// A Whole is a queue as users name it. It is one [Queue] or, if its name asks for parts, one for
// each: see record/parts.go. A call on one job goes to the part of its key. A Whole's other methods
// act on every part. Scripts, pools' feeders and movers know only parts.
type Whole struct {
	Name string

	store *Store
	parts int
}

// Whole returns the queue with the given name, which must be valid.
func (s *Store) Whole(name string) Whole {
	return Whole{Name: name, store: s, parts: record.CountParts(name)}
}

// Whole returns the queue that q is, or is a part of.
func (q *Queue) Whole() Whole { return q.store.Whole(record.WholeName(q.Name)) }

// WholeNames returns the names of all queues as users know them, sorted.
func (s *Store) WholeNames(ctx context.Context) ([]string, error) {
	names, err := s.QueueNames(ctx)
	for i := range names {
		names[i] = record.WholeName(names[i])
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// For returns the part that has a job's key, or a recurring job's name.
func (w Whole) For(key string) *Queue { return w.part(record.PartOf(key, w.parts)) }

// Owns reports whether q is the part for a key.
func (q *Queue) Owns(key string) bool {
	whole, index := record.ParsePart(q.Name)
	return record.PartOf(key, record.CountParts(whole)) == index
}

// First returns the first part, for reading what is the same in all parts.
func (w Whole) First() *Queue { return w.part(0) }

func (w Whole) part(index int) *Queue { return w.store.Queue(record.PartName(w.Name, index)) }

// Parts returns all parts, in order.
func (w Whole) Parts() []*Queue {
	parts := make([]*Queue, w.parts)
	for i := range parts {
		parts[i] = w.part(i)
	}
	return parts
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

// PartNames returns the names of all parts of the given queues, in order.
func PartNames(queues ...string) (names []string) {
	for _, queue := range queues {
		for i := range record.CountParts(queue) {
			names = append(names, record.PartName(queue, i))
		}
	}
	return names
}

// ReadWholes is [ReadQueues] for queues as users name them.
func ReadWholes[T any](ctx context.Context, s *Store, names []string, read func(Whole) (T, error)) ([]T, []error) {
	firsts := make([]string, len(names))
	for i, name := range names {
		firsts[i] = record.PartName(name, 0)
	}
	return ReadQueues(ctx, s, firsts, nil, func(q *Queue) (T, error) { return read(q.Whole()) })
}

// joinParts takes a result and an error for each of PartNames(queues...), and returns one of each
// for every queue.
func joinParts[T any](queues []string, results []T, errs []error, join func(parts []T) T) ([]T, []error) {
	joined, joinedErrs := make([]T, len(queues)), make([]error, len(queues))
	for i, queue := range queues {
		n := record.CountParts(queue)
		joined[i], joinedErrs[i] = results[0], partError(errs[:n])
		if n > 1 {
			joined[i] = join(results[:n])
		}
		results, errs = results[n:], errs[n:]
	}
	return joined, joinedErrs
}

// partError takes an error or nil for each part, and returns the first error with its part's number.
func partError(errs []error) error {
	i := slices.IndexFunc(errs, func(err error) bool { return err != nil })
	if i < 0 || len(errs) == 1 {
		return errs[0]
	}
	return fmt.Errorf("part %d of %d: %w", i+1, len(errs), errs[i])
}

// inEachPart calls do for several parts at a time, and returns a result and an error for each part.
func inEachPart[T any](w Whole, do func(*Queue) (T, error)) ([]T, []error) {
	results, errs := make([]T, w.parts), make([]error, w.parts)
	if w.parts == 1 {
		results[0], errs[0] = do(w.First())
		return results, errs
	}
	inParallel(w.Parts(), func(q *Queue) {
		_, i := record.ParsePart(q.Name)
		results[i], errs[i] = do(q)
	})
	return results, errs
}

// ReadParts returns what read gives for each part.
func ReadParts[T any](w Whole, read func(*Queue) (T, error)) ([]T, error) {
	results, errs := inEachPart(w, read)
	return results, partError(errs)
}

// changeParts makes a change in each part, and reports whether any found what it was to change. If
// it fails in some parts only, the outcome as a whole is unknown.
func (w Whole) changeParts(change func(*Queue) (found bool, err error)) (bool, error) {
	found, errs := inEachPart(w, change)
	err := partError(errs)
	if err != nil && w.parts > 1 && slices.ContainsFunc(errs, func(err error) bool { return err == nil || InDoubt(err) }) {
		err = unansweredError{fmt.Errorf("some parts may have the change, so repeat it: %s", err.Error())}
	}
	return slices.Contains(found, true), err
}

// byPart gives each part the items that have its keys, and returns the results in the items' order.
// After an error, the results of the items that were not reached are missing or zero.
func byPart[Item interface{ JobKey() string }, Result any](w Whole, items []Item, do func(*Queue, []Item) ([]Result, error)) ([]Result, error) {
	if w.parts == 1 {
		return do(w.First(), items)
	}
	own, indexes := make([][]Item, w.parts), make([][]int, w.parts)
	for i, item := range items {
		part := record.PartOf(item.JobKey(), w.parts)
		own[part], indexes[part] = append(own[part], item), append(indexes[part], i)
	}
	results := make([]Result, len(items))
	for part := range own {
		if len(own[part]) == 0 {
			continue
		}
		some, err := do(w.part(part), own[part])
		for i, result := range some {
			results[indexes[part][i]] = result
		}
		if err != nil {
			return results, err
		}
	}
	return results, nil
}

// Describe returns those of the jobs that exist, without the payloads that are stored externally.
func (w Whole) Describe(ctx context.Context, ids ...record.ID) (found []Stored, err error) {
	_, err = byPart(w, ids, func(q *Queue, ids []record.ID) ([]struct{}, error) {
		some, err := q.Describe(ctx, ids...)
		found = append(found, some...)
		return nil, err
	})
	return found, err
}

// Cancel removes up to a page of jobs from each part. See [Queue.Cancel].
func (w Whole) Cancel(ctx context.Context, targets []Target) ([]State, error) {
	return byPart(w, targets, func(q *Queue, own []Target) ([]State, error) { return q.Cancel(ctx, own, false) })
}

// MakeDue makes up to a page of each part's jobs due now. See [Queue.Reschedule].
func (w Whole) MakeDue(ctx context.Context, targets []Target) ([]State, error) {
	return byPart(w, targets, func(q *Queue, own []Target) ([]State, error) {
		_, was, err := q.Reschedule(ctx, own, When{}, false)
		return was, err
	})
}

// TakeKeys makes keys taken, unless they have a job.
func (w Whole) TakeKeys(ctx context.Context, keys []TakenKey) error {
	_, err := byPart(w, keys, func(q *Queue, own []TakenKey) ([]struct{}, error) { return nil, q.TakeKeys(ctx, own) })
	return err
}

func (w Whole) takenUntil(ctx context.Context, ids []record.ID) ([]time.Time, error) {
	return byPart(w, ids, func(q *Queue, own []record.ID) ([]time.Time, error) { return q.TakenUntil(ctx, own...) })
}

// Crons returns the queue's recurring jobs, by name.
func (w Whole) Crons(ctx context.Context) ([]StoredCron, error) {
	return w.CronsAfter(ctx, "", math.MaxInt)
}

// CronsAfter returns up to limit recurring jobs whose names come after the given one, by name.
func (w Whole) CronsAfter(ctx context.Context, after string, limit int) ([]StoredCron, error) {
	parts, err := ReadParts(w, func(q *Queue) ([]StoredCron, error) { return q.CronsAfter(ctx, after, limit) })
	all := slices.Concat(parts...)
	slices.SortFunc(all, func(a, b StoredCron) int { return cmp.Compare(a.Name, b.Name) })
	return all[:min(len(all), limit)], err
}
