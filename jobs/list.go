package jobs

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs/internal/errorshape"
)

// A Filter selects jobs of one queue. Its other fields, left zero, select all of those.
type Filter struct {
	Queue     string // "" is DefaultQueue, and not every queue
	State     State
	Kind      string // * stands for any text
	KeyPrefix string
	Group     string // the whole name
	Error     string // a part of the error's text, in either case
	ErrorID   string // that of an [ErrorSummary]
	// From is the earliest time selected, and To the first not selected. A dead
	// job's time is when it died, any other's when it is due.
	From, To time.Time
}

func (f Filter) matches(j *Info) bool {
	at := j.Due
	if j.State == Dead {
		at = j.Died
	}
	return (f.State == "" || f.State == j.State) &&
		(f.Kind == "" || dispatch.Match(f.Kind, j.Kind)) &&
		strings.HasPrefix(j.Key, f.KeyPrefix) &&
		(f.Group == "" || f.Group == j.Group) &&
		(f.Error == "" || strings.Contains(strings.ToLower(j.Error), strings.ToLower(f.Error))) &&
		!at.Before(f.From) && (f.To.IsZero() || at.Before(f.To)) &&
		(f.ErrorID == "" || j.Error != "" && f.ErrorID == errorshape.Of(j.Kind, j.Error).ID)
}

func (f Filter) selection() store.Selection {
	return store.Selection{State: store.State(f.State), Group: f.Group, From: f.From, To: f.To}
}

// needsScan reports whether only a scan misses none of f's jobs: jobs change
// state, and places in a list shift with every claim.
func (f Filter) needsScan() bool { return f.State == "" || f.State == Ready }

// read returns the jobs that f selects from one page, of the records if scan is
// set and else of the state's own order, and where to go on.
func (f Filter) read(ctx context.Context, q *store.Queue, at store.Cursor, scan bool) (selected []store.Stored, next *store.Cursor, err error) {
	var page []store.Listed
	if scan {
		page, next, err = q.Scan(ctx, at)
	} else {
		page, next, err = q.List(ctx, f.selection(), at)
	}
	for i := range page {
		if info := encodedInfoOf(q.Name, &page[i].Stored); f.matches(&info) {
			selected = append(selected, page[i].Stored)
		}
	}
	return selected, next, err
}

func (c *Client) filtered(f Filter) (*store.Queue, error) {
	if !slices.Contains([]State{"", Scheduled, Ready, Processing, Dead}, f.State) {
		return nil, record.Invalid("there is no state %q: give scheduled, ready, processing or dead", f.State)
	}
	return c.queue(f.Queue)
}

// A Page is a part of a listing.
type Page struct {
	Jobs []Info
	// Next is the cursor of the next page, or "" after the last. A page can be
	// short, or empty, and still not be the last.
	Next string
}

// maxPagesPerList bounds the search for jobs that few match.
const maxPagesPerList = 100

// List returns up to limit jobs (0: 100), from cursor ("": the start).
//
// Scheduled jobs come by due time, the urgent ones before the rest, then ready ones in their turn (those of
// groups last, group by group), processing ones by kind and key, and dead ones oldest first.
// Jobs that move meanwhile may be missed or repeated: [Client.All] misses none.
func (c *Client) List(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	q, err := c.filtered(f)
	at, cursorErr := store.ParseCursor(cursor)
	if err = cmp.Or(err, cursorErr); err != nil {
		return Page{}, err
	}
	limit = cmp.Or(limit, 100)
	if limit < 0 {
		return Page{}, record.Invalid("the limit is negative: give a positive one")
	}
	var page Page
	for range maxPagesPerList {
		listed, next, err := q.List(ctx, f.selection(), at)
		if err != nil {
			return Page{}, fmt.Errorf("list jobs: %w", err)
		}
		for i := range listed {
			if info := encodedInfoOf(q.Name, &listed[i].Stored); f.matches(&info) {
				if len(page.Jobs) == limit {
					page.Next = at.String()
					return page, nil
				}
				page.Jobs = append(page.Jobs, infoOf(q, &listed[i].Stored))
			}
			at = listed[i].Next
		}
		if next == nil {
			return page, nil
		}
		at = *next
		if len(page.Jobs) == limit {
			break
		}
	}
	page.Next = at.String()
	return page, nil
}

// maxCounted bounds a count that has to read the jobs.
const maxCounted = 10_000

// Count returns how many jobs f selects. If that takes reading more than about
// 10,000 it stops there, and whole is false: there may be more.
func (c *Client) Count(ctx context.Context, f Filter) (n int, whole bool, err error) {
	q, err := c.filtered(f)
	if err != nil {
		return 0, false, err
	}
	if onlyTimes := (Filter{Queue: f.Queue, State: f.State, From: f.From, To: f.To}); f == onlyTimes && (f.State == Scheduled || f.State == Dead) {
		n, err = q.CountByTime(ctx, f.selection())
		return n, err == nil, err
	}
	whole, err = f.sample(ctx, q, maxCounted, func(*store.Stored) { n++ })
	return n, whole, err
}

// sample visits the jobs that f selects among the first limit of its state, and reports whether there are no more.
func (f Filter) sample(ctx context.Context, q *store.Queue, limit int, visit func(*store.Stored)) (whole bool, err error) {
	at := &store.Cursor{}
	for read := 0; at != nil && read < limit; {
		var page []store.Listed
		if page, at, err = q.List(ctx, f.selection(), *at); err != nil {
			return false, fmt.Errorf("list jobs: %w", err)
		}
		read += len(page)
		for i := range page {
			if info := encodedInfoOf(q.Name, &page[i].Stored); f.matches(&info) {
				visit(&page[i].Stored)
			}
		}
	}
	return at == nil, nil
}

// All yields the jobs that f selects, with their payloads, a page at a time. A
// job that matches from start to end is yielded, in rare cases twice. An error
// ends the sequence.
func (c *Client) All(ctx context.Context, f Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		err := c.walk(ctx, f, func(q *store.Queue, page []store.Stored) (bool, error) {
			for _, s := range page {
				if exists, err := q.LoadPayload(ctx, &s); err != nil || exists && !yield(infoOf(q, &s), nil) {
					return false, err
				}
			}
			return true, nil
		})
		if err != nil {
			yield(Info{}, err)
		}
	}
}

// walk calls visit with each page of the jobs that f selects, until it returns false.
func (c *Client) walk(ctx context.Context, f Filter, visit func(*store.Queue, []store.Stored) (bool, error)) error {
	q, err := c.filtered(f)
	if err != nil {
		return err
	}
	for at := (&store.Cursor{}); at != nil; {
		var page []store.Stored
		if page, at, err = f.read(ctx, q, *at, f.needsScan()); err != nil {
			return fmt.Errorf("list jobs: %w", err)
		}
		if len(page) > 0 {
			if more, err := visit(q, page); err != nil || !more {
				return err
			}
		}
	}
	return nil
}
