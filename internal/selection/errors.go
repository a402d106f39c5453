package selection

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// An ErrorSummary counts the jobs of one kind whose errors are the same but for numbers, ids and
// addresses.
type ErrorSummary struct {
	// ID selects those jobs, as a filter's ErrorID. A later release may compute another ID for
	// them.
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Error is their text, with "…" for each part that differs.
	Error    string `json:"error"`
	Dead     int    `json:"dead"`
	Retrying int    `json:"retrying"`
	// PutOff counts the jobs that no worker can take, and that have never failed.
	PutOff int `json:"put_off,omitempty"`
	// Key is the key of one of the jobs.
	Key string `json:"key"`
}

// Jobs returns how many jobs have the error.
func (s ErrorSummary) Jobs() int { return s.Dead + s.Retrying + s.PutOff }

// An ErrorList is the errors of a queue's dead and retrying jobs.
type ErrorList struct {
	// Errors is sorted by the number of jobs, highest first.
	Errors []ErrorSummary `json:"errors"`
	// Others counts the jobs that are in no summary, because 1,000 other errors were met first.
	Others int `json:"others,omitempty"`
	// Sampled says that there were more jobs than the limit, so that the counts may be too low.
	Sampled bool `json:"sampled,omitempty"`
}

const maxErrorSummaries = 1000

// Errors groups a queue's dead, retrying and put-off jobs by kind and cause. With a limit, it reads
// about that many of the latest dead jobs and of the next retrying ones. With 0 it reads them all.
func Errors(ctx context.Context, q store.Whole, limit int) (_ ErrorList, err error) {
	dead := Jobs{Queue: q, State: store.Dead}
	switch {
	case limit < 0:
		return ErrorList{}, record.Invalid("the limit is negative: give a positive one, or 0 for none")
	case limit == 0:
		limit = math.MaxInt - 1
	default:
		if dead.From, err = q.NthLatestDeath(ctx, limit+1); err != nil {
			return ErrorList{}, fmt.Errorf("list jobs: %w", err)
		}
	}
	tally := errorTally{ErrorList: ErrorList{Errors: []ErrorSummary{}}, index: map[string]int{}}
	tally.Sampled = !dead.From.IsZero()
	stats, err := q.Stats(ctx)
	if err != nil {
		return ErrorList{}, fmt.Errorf("list jobs: %w", err)
	}
	sources := []Jobs{dead, {Queue: q, State: store.Retrying}}
	if stats.LastPutOff != (record.ID{}) { // no index has those
		sources = append(sources, Jobs{Queue: q, State: store.Scheduled})
	}
	for _, f := range sources {
		whole, err := f.sample(ctx, limit+1, func(j *store.Stored) {
			if f.State != store.Scheduled || j.Cause == record.Waiting && !j.HasFailed() {
				tally.add(j)
			}
		})
		if err != nil {
			return ErrorList{}, err
		}
		tally.Sampled = tally.Sampled || !whole
	}
	for i := range tally.Errors {
		tally.Errors[i].Error = tally.shapes[i].String()
	}
	slices.SortFunc(tally.Errors, func(a, b ErrorSummary) int {
		return cmp.Or(b.Jobs()-a.Jobs(), cmp.Compare(a.ID, b.ID))
	})
	return tally.ErrorList, nil
}

// An errorTally is an ErrorList while jobs are counted.
type errorTally struct {
	ErrorList
	shapes []errorShape   // for each of Errors
	index  map[string]int // from an ID to its index in Errors and shapes
}

func (t *errorTally) add(j *store.Stored) {
	text := j.ErrorText()
	if text == "" {
		return
	}
	shape := shapeOf(j.Kind, text)
	i, known := t.index[shape.ID]
	switch {
	case known:
		t.shapes[i].Add(shape)
	case len(t.Errors) == maxErrorSummaries:
		t.Others++
		return
	default:
		i = len(t.Errors)
		t.index[shape.ID] = i
		t.Errors, t.shapes = append(t.Errors, ErrorSummary{ID: shape.ID, Kind: j.Kind, Key: j.Key}), append(t.shapes, shape)
	}
	switch {
	case j.State == store.Dead:
		t.Errors[i].Dead++
	case j.HasFailed():
		t.Errors[i].Retrying++
	default:
		t.Errors[i].PutOff++
	}
}
