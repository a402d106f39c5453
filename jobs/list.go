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

// A Filter selects jobs of one queue. A field left zero matches every job, except for Queue.
type Filter struct {
	Queue     string // "" means DefaultQueue, not every queue
	State     State  // or Retrying
	Kind      string // * stands for any text
	KeyPrefix string
	Group     string // the whole name
	Tag       string // the whole name; only that tag's jobs are read
	Error     string // a substring of the error's text, ignoring case
	ErrorID   string // an id that `dueq job errors` prints
	// From and To select jobs by time, from From up to but not including To. A dead job's time is
	// when it died. Any other job's time is its due time.
	From, To time.Time
}

// Select validates a filter, and returns the selection of jobs that it describes.
func (in internals) Select(f Filter) (selection.Jobs, error) {
	q, err := in.client.queue(f.Queue)
	s := selection.Jobs{
		Queue: q, State: store.State(f.State), Kind: f.Kind, KeyPrefix: f.KeyPrefix, Group: f.Group, Tag: f.Tag,
		Error: f.Error, ErrorID: f.ErrorID, From: f.From, To: f.To,
	}
	if f.Tag != "" {
		err = cmp.Or(err, in.Store.Limits.CheckTag(f.Tag))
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

// List returns up to limit jobs that f selects, starting at cursor. A limit of 0 means 100, and an
// empty cursor starts at the beginning. The jobs are listed in this order:
//
//   - Scheduled jobs by due time, with urgent jobs first.
//   - Ready jobs in the order in which they will start. Jobs in groups come last, group by
//     group. A queue with parts is listed part by part.
//   - Processing jobs by kind and key.
//   - Dead jobs, the oldest first.
//
// [Retrying] jobs are listed by due time, and a tag's jobs by kind and key.
//
// A job that moves during the listing may be missed or repeated. [Client.All] misses no job.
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
		page.Jobs = append(page.Jobs, infoOf(selected.Queue.For(listed[i].Key), &listed[i].Stored))
	}
	return page, nil
}

// All yields the jobs that f selects, with their payloads, a page at a time. A job that matches
// throughout the iteration is always yielded, in rare cases twice. An error ends the sequence.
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
				exists, err = selected.Queue.For(job.Key).LoadPayload(ctx, job)
			}
			if err != nil {
				yield(Info{}, err)
			}
			if err != nil || exists && !yield(infoOf(selected.Queue.For(job.Key), job), nil) {
				return
			}
		}
	}
}
