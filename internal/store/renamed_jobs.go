package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/dueq-go/dueq/internal/record"
)

// These are the calls on a key whose kind has several names: see renames.go.
//
// A job that moves is stored under its new name before it leaves the old one. So a call cannot miss
// the job if, for any two names, it visits the second at some time after the first. For a moment,
// or after a crash or a race of two producers, the key can have two jobs. The younger job then
// counts, and Settle removes the older before either runs.

// visitingOrder returns a, b, c, a, b for the names a, b, c. Each name follows every other name.
func visitingOrder(names []record.Name) []record.Name {
	return slices.Concat(names, names[:len(names)-1])
}

// A foundJob is a key's job, and the name that it is under.
type foundJob struct {
	name record.Name
	job  *Stored // nil if the key has no job
}

// losesTo reports whether other counts instead of f: a live job beats a dead job, and otherwise
// the younger job wins.
func (f foundJob) losesTo(other *Stored) bool {
	if f.job == nil || (f.job.State == Dead) != (other.State == Dead) {
		return f.job == nil || f.job.State == Dead
	}
	return other.origin() > f.job.origin()
}

// find returns the job of each key that has one under any of the names.
func (s *Store) find(ctx context.Context, names []record.Name, keys []string) (map[string]foundJob, error) {
	found := map[string]foundJob{}
	for i, name := range visitingOrder(names) {
		var ids []record.ID
		for _, key := range keys {
			if i < len(names) || found[key].job == nil {
				ids = append(ids, record.ID{Kind: name.Kind, Key: key})
			}
		}
		stored, err := s.Whole(name.Queue).Describe(ctx, ids...)
		if err != nil {
			return nil, err
		}
		for i := range stored {
			if job := &stored[i]; found[job.Key].losesTo(job) {
				found[job.Key] = foundJob{name: name, job: job}
			}
		}
	}
	return found, nil
}

// findInUse is find for keys that are to be scheduled. It also finds the keys that a done job keeps
// taken. Their foundJob has a name and no job.
func (s *Store) findInUse(ctx context.Context, names []record.Name, keys []string) (map[string]foundJob, error) {
	found, err := s.find(ctx, names, keys)
	for i := 1; i < len(names) && err == nil; i++ {
		var free []record.ID
		for _, key := range keys {
			if _, isUsed := found[key]; !isUsed {
				free = append(free, record.ID{Kind: names[i].Kind, Key: key})
			}
		}
		ends, takenErr := s.Whole(names[i].Queue).takenUntil(ctx, free)
		for j, end := range ends {
			if !end.IsZero() {
				found[free[j].Key] = foundJob{name: names[i]}
			}
		}
		err = takenErr
	}
	return found, err
}

// maxFinds bounds how often a call looks again for a job that has moved since it was found.
const maxFinds = 5

// GetByAnyName is Get for one job, which it also finds under its kind's other names. It returns the
// job's queue, and a nil job if there is none.
func (q *Queue) GetByAnyName(ctx context.Context, id record.ID) (at *Queue, job *Stored, err error) {
	get := func(in *Queue, target Target) (bool, error) {
		stored, err := in.Get(ctx, target.ID)
		if at, job = in, nil; len(stored) > 0 {
			job = &stored[0]
		}
		return job != nil, err
	}
	if found, err := get(q, Target{ID: id}); err != nil || found && job.State != Dead {
		return at, job, err
	}
	names, err := q.namesOf(ctx, id.Kind)
	if err == nil && len(names) > 1 {
		err = q.store.atJob(ctx, names, id.Key, get)
	}
	return at, job, err
}

// changeRenamed has change act on a target, under whichever of its kind's names it is.
func (q *Queue) changeRenamed(ctx context.Context, target Target, change func(*Queue, Target) (found bool, err error)) error {
	names, err := q.namesOf(ctx, target.Kind)
	if err != nil {
		return notSentError{err}
	} else if target.state == "" {
		return q.store.atJob(ctx, names, target.Key, change)
	}
	for _, name := range names { // only one job has the target's revision
		target.Kind = name.Kind
		if found, err := change(q.store.Whole(name.Queue).For(target.Key), target); found || err != nil {
			return err
		}
	}
	return nil
}

// atJob finds a key's job and calls do for it, and does both again if the job has left meanwhile.
func (s *Store) atJob(ctx context.Context, names []record.Name, key string, do func(*Queue, Target) (found bool, err error)) error {
	for range maxFinds {
		found, err := s.find(ctx, names, []string{key})
		if found[key].job == nil {
			return NotSent(err)
		}
		if done, err := do(s.Whole(found[key].name.Queue).For(key), Target{ID: found[key].job.ID}); done || err != nil {
			return err
		}
	}
	return nil
}

// scheduleRenamed schedules each job under the name where its key is in use, or else under the
// job's own name. It stops early at a key that has moved since it was found.
func (q *Queue) scheduleRenamed(ctx context.Context, jobs []Job) (receipts []Receipt, err error) {
	jobs = slices.Clone(jobs)
	elsewhere, err := q.locate(ctx, jobs)
	if err != nil {
		return nil, notSentError{err}
	}
	queueOf := func(i int) string {
		return q.store.Whole(cmp.Or(elsewhere[i].Queue, q.Whole().Name)).For(jobs[i].Key).Name
	}
	for first, end := 0, 0; first < len(jobs) && len(receipts) == first && err == nil; first = end {
		for end < len(jobs) && queueOf(end) == queueOf(first) {
			end++
		}
		var some []Receipt
		some, err = q.store.Queue(queueOf(first)).scheduleHere(ctx, jobs[first:end])
		for i, r := range some {
			r.Name = elsewhere[first+i]
			receipts = append(receipts, r)
		}
	}
	return receipts, err
}

// locate gives each job the kind under which its key is in use. For each job it returns that name,
// or the zero Name if it is the job's own.
func (q *Queue) locate(ctx context.Context, jobs []Job) ([]record.Name, error) {
	elsewhere, byKind := make([]record.Name, len(jobs)), map[string][]int{}
	for i := range jobs {
		jobs[i].how |= located
		byKind[jobs[i].Kind] = append(byKind[jobs[i].Kind], i)
	}
	for kind, indexes := range byKind {
		names, err := q.namesOf(ctx, kind)
		if err != nil {
			return nil, err
		} else if len(names) == 1 {
			continue
		}
		keys := make([]string, len(indexes))
		for i, index := range indexes {
			keys[i] = jobs[index].Key
		}
		found, err := q.store.findInUse(ctx, names, keys)
		if err != nil {
			return nil, err
		}
		for _, i := range indexes {
			if at, isUsed := found[jobs[i].Key]; isUsed {
				jobs[i].Kind, jobs[i].how = at.name.Kind, jobs[i].how|onlyExisting
				if at.name != names[0] {
					elsewhere[i] = at.name
				}
			}
		}
	}
	return elsewhere, nil
}

// cancelRenamed finishes a cancel whose script has left some targets alone.
func (q *Queue) cancelRenamed(ctx context.Context, targets []Target, was []State, interrupt bool) ([]State, error) {
	was = slices.Clone(was)
	byKind := map[string][]int{}
	for i, t := range targets {
		if was[i] == leftRenamed {
			was[i], byKind[t.Kind] = "", append(byKind[t.Kind], i)
		}
	}
	for kind, indexes := range byKind {
		// A process may declare a further name meanwhile, and move the job there.
		for visited := []record.Name(nil); ; {
			names, err := q.namesOf(ctx, kind)
			if err == nil && slices.Equal(names, visited) {
				break
			} else if err == nil {
				err = q.store.cancelUnder(ctx, names, targets, indexes, was, interrupt)
			}
			if err != nil {
				return was, unansweredError{err}
			}
			visited = names
		}
	}
	return was, nil
}

// cancelUnder cancels the targets with the given indexes under all names, and notes in was what it
// finds.
func (s *Store) cancelUnder(ctx context.Context, names []record.Name, targets []Target, indexes []int, was []State, interrupt bool) error {
	option := cancelOption{Interrupt: interrupt, Located: true}
	order, foundUnder := visitingOrder(names), map[int]record.Name{}
	if slices.ContainsFunc(indexes, func(i int) bool { return targets[i].state != "" }) {
		order = slices.Concat(names, names)
	}
	for _, name := range order {
		var (
			here  []Target
			which []int
		)
		for _, i := range indexes {
			t := targets[i]
			t.Kind = name.Kind
			if t.state != "" && was[i] != "" {
				// The job that had the revision is gone. Its successor may be on its way to another
				// name.
				if foundUnder[i] == name {
					continue
				}
				t = Target{ID: t.ID}
			}
			here, which = append(here, t), append(which, i)
		}
		states, err := byPart(s.Whole(name.Queue), here, func(q *Queue, own []Target) ([]State, error) { return q.cancelHere(ctx, own, option) })
		if err != nil {
			return err
		}
		for j, state := range states {
			if i := which[j]; state != "" && was[i] == "" {
				was[i], foundUnder[i] = state, name
			} else if state == Processing {
				was[i] = state
			}
		}
	}
	return nil
}
