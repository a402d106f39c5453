package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

// A kind that was renamed or moved has several names, and a key's job can be under any of them. The
// names are stored in each of their queues, so that they also reach processes which have an older
// definition of the kind, or none. A script leaves such a kind's jobs alone, unless its caller says
// that it has looked under the other names. renamed_jobs.go does that, and move_out.go takes a chain
// of jobs to the kind's present name.
//
// A queue's key "renames" is a sorted set, by when each member is forgotten. Its members are each
// renamed kind, and for each of that kind's other names: the kind, a role, the other queue and the
// other kind, with tabs between.
const (
	rolePresent = "present" // the other name is the one that new code uses
	roleFormer  = "former"

	// keepRenames is for how long names are kept after a process last declared them.
	keepRenames  = 7 * 24 * time.Hour
	declareEvery = 10 * time.Minute
)

// A Rename says that one of a queue's kinds has another name.
type Rename struct {
	Kind  string
	Other record.Name
	// IsFormer says that Kind is a former name, and Other the present one.
	IsFormer bool
}

// member returns r as it is stored.
func (r Rename) member() string {
	role := roleFormer
	if r.IsFormer {
		role = rolePresent
	}
	return strings.Join([]string{r.Kind, role, r.Other.Queue, r.Other.Kind}, "\t")
}

// Renames returns the other names of the queue's kinds.
func (q *Queue) Renames(ctx context.Context) (renames []Rename, err error) {
	r := q.read(ctx, "ZRANGE", renamesKey, 0, -1)
	for _, member := range r.Texts() {
		if f := strings.Split(member, "\t"); len(f) == 4 {
			renames = append(renames, Rename{Kind: f[0], IsFormer: f[1] == rolePresent, Other: record.Name{Queue: f[2], Kind: f[3]}})
		}
	}
	return renames, r.Err()
}

// namesOf returns all the names of one of the queue's kinds, the given name first.
func (q *Queue) namesOf(ctx context.Context, kind string) ([]record.Name, error) {
	renames, err := q.Renames(ctx)
	return namesAmong(renames, record.Name{Queue: q.Whole().Name, Kind: kind}), err
}

func namesAmong(renames []Rename, own record.Name) []record.Name {
	var others []record.Name
	for _, r := range renames {
		if r.Kind == own.Kind {
			others = append(others, r.Other)
		}
	}
	slices.SortFunc(others, func(a, b record.Name) int { return strings.Compare(a.String(), b.String()) })
	return append([]record.Name{own}, slices.Compact(others)...)
}

var declareRenamesScript = load[declareRenamesArgs, lua.None]("declare_renames")

type declareRenamesArgs struct{ Add, Drop []string }

// AddRenames stores other names of the queue's kinds, or keeps them for longer.
func (w Whole) AddRenames(ctx context.Context, renames ...Rename) error {
	var args declareRenamesArgs
	for _, r := range renames {
		args.Add = append(args.Add, r.Kind, r.member())
		r.IsFormer = !r.IsFormer // as it was before a rename was rolled back
		args.Drop = append(args.Drop, r.member())
	}
	if err := w.First().ensureRegistered(ctx); err != nil {
		return err
	}
	return w.changeRenames(ctx, &args)
}

// changeRenames makes a change in every part, since each has all the names.
func (w Whole) changeRenames(ctx context.Context, args *declareRenamesArgs) error {
	_, err := w.changeParts(func(q *Queue) (bool, error) {
		_, err := change(ctx, q, declareRenamesScript, args)
		return true, err
	})
	return err
}

// Renames returns the other names that any part has for the queue's kinds.
func (w Whole) Renames(ctx context.Context) (all []Rename, err error) {
	parts, err := ReadParts(w, func(q *Queue) ([]Rename, error) { return q.Renames(ctx) })
	for _, r := range slices.Concat(parts...) {
		if !slices.Contains(all, r) {
			all = append(all, r)
		}
	}
	return all, err
}

// ForgetNames unlinks one of the queue's kinds from its other names, and reports whether it had
// any. The other names stay linked to each other.
func (w Whole) ForgetNames(ctx context.Context, kind string) (found bool, err error) {
	own, err := w.Renames(ctx)
	names := namesAmong(own, record.Name{Queue: w.Name, Kind: kind})
	if err != nil || len(names) == 1 {
		return false, err
	}
	for _, name := range slices.Backward(names) { // its own name goes last, so that a failed call can be repeated
		queue := w.store.Whole(name.Queue)
		renames, err := queue.Renames(ctx)
		if err != nil {
			return false, err
		}
		args, anyStays := declareRenamesArgs{}, false
		for _, r := range renames {
			switch {
			case r.Kind != name.Kind:
			case name == names[0] || r.Other == names[0]:
				args.Drop = append(args.Drop, r.member())
			default:
				anyStays = true
			}
		}
		if !anyStays {
			args.Drop = append(args.Drop, name.Kind)
		}
		if err := queue.changeRenames(ctx, &args); err != nil {
			return false, err
		}
	}
	return true, nil
}

// Declare stores a kind's names, the present name first. For the same names it calls Redis at most
// once per declareEvery. If a former name belongs to another kind, it stores nothing.
func (s *Store) Declare(ctx context.Context, names []record.Name) error {
	text := fmt.Sprint(names)
	last, _ := s.declared.Load(text)
	if at, ok := last.(time.Time); ok && time.Since(at) < declareEvery {
		return nil
	}
	if err := s.checkNames(ctx, names); err != nil {
		return notSentError{err}
	}
	for _, name := range names {
		var renames []Rename
		for i, other := range names {
			if other != name {
				renames = append(renames, Rename{Kind: name.Kind, Other: other, IsFormer: i == 0})
			}
		}
		if err := s.Whole(name.Queue).AddRenames(ctx, renames...); err != nil {
			return notSentError{err} // the change that was to follow is not made
		}
	}
	s.declared.Store(text, time.Now())
	return nil
}

func (s *Store) checkNames(ctx context.Context, names []record.Name) error {
	if err := s.Limits.CheckNames(names); err != nil {
		return err
	}
	// A later definition of the kind may have given it further names.
	own, err := s.Whole(names[0].Queue).First().namesOf(ctx, names[0].Kind)
	if err != nil {
		return err
	}
	for _, former := range names[1:] {
		renames, err := s.Whole(former.Queue).First().Renames(ctx)
		if err != nil {
			return err
		}
		for _, r := range renames {
			if r.Kind == former.Kind && r.IsFormer && !slices.Contains(names, r.Other) && !slices.Contains(own, r.Other) {
				return record.Invalid("%s cannot be a former name of %s, since it is already one of %s: "+
					"if all three are one kind, give that name to Formerly too", former, names[0], r.Other)
			}
		}
	}
	return nil
}

// HasJobsOf reports whether the queue has a job or a taken key of a kind. In a large queue it reads
// only some of them, so isCertain is false if it finds none.
func (w Whole) HasJobsOf(ctx context.Context, kind string) (found, isCertain bool, err error) {
	isCertain = true
	for _, q := range w.Parts() {
		kinds, err := q.Kinds(ctx)
		if err != nil {
			return false, true, err
		}
		keys := []key{takenKey}
		if slices.Contains(kinds, kind) {
			keys = []key{jobsKey, takenKey}
		}
		for _, k := range keys {
			sawAll, err := q.scanFields(ctx, k, globEscaper.Replace(kind)+"\t*", func(string) { found = true })
			if found || err != nil {
				return found, true, err
			}
			isCertain = isCertain && sawAll
		}
	}
	return false, isCertain, nil
}
