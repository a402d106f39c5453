package jobs

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/store"
)

// A Filter selects jobs of one queue. Its other fields, left zero, select all of those.
type Filter struct {
	Queue     string // "" is DefaultQueue, and not every queue
	State     State
	Kind      string // * stands for any text
	KeyPrefix string
	Group     string // the whole name
	Error     string // a part of the error's text, in either case
	ErrorID   string // as `dueq job errors` gives it
	// From is the earliest time selected, and To the first not selected. A dead
	// job's time is when it died, any other's when it is due.
	From, To time.Time
}

// Select checks a filter, and returns its jobs.
func (in internals) Select(f Filter) (selection.Jobs, error) {
	q, err := in.client.queue(f.Queue)
	s := selection.Jobs{
		Queue: q, State: store.State(f.State), Kind: f.Kind, KeyPrefix: f.KeyPrefix, Group: f.Group,
		Error: f.Error, ErrorID: f.ErrorID, From: f.From, To: f.To,
	}
	return s, cmp.Or(s.Check(), err)
}

// A Page is a part of a listing.
type Page struct {
	Jobs []Info
	// Next is the cursor of the next page, or "" after the last. A page can be
	// short, or empty, and still not be the last.
	Next string
}

// List returns up to limit jobs (0: 100), from cursor ("": the start).
//
// Scheduled jobs come by due time, the urgent ones before the rest, then ready ones in their turn (those of
// groups last, group by group), processing ones by kind and key, and dead ones oldest first.
// Jobs that move meanwhile may be missed or repeated: [Client.All] misses none.
func (c *Client) List(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	selected, err := hidden.Open(c).Select(f)
	if err != nil {
		return Page{}, err
	}
	listed, next, err := selected.List(ctx, cursor, limit)
	if err != nil {
		return Page{}, err
	}
	page := Page{Next: next}
	for i := range listed {
		page.Jobs = append(page.Jobs, infoOf(selected.Queue, &listed[i].Stored))
	}
	return page, nil
}

// All yields the jobs that f selects, with their payloads, a page at a time. A
// job that matches from start to end is yielded, in rare cases twice. An error
// ends the sequence.
func (c *Client) All(ctx context.Context, f Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		selected, err := hidden.Open(c).Select(f)
		if err != nil {
			yield(Info{}, err)
			return
		}
		for job, err := range selected.All(ctx) {
			exists := false
			if err == nil {
				exists, err = selected.Queue.LoadPayload(ctx, job)
			}
			if err != nil {
				yield(Info{}, err)
			}
			if err != nil || exists && !yield(infoOf(selected.Queue, job), nil) {
				return
			}
		}
	}
}
