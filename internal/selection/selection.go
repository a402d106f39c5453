// Package selection finds the jobs of a queue that match a filter, and lists, counts or changes
// them a page at a time.
package selection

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
)

// Jobs are the jobs of a queue that match the other fields. jobs.Filter describes those fields.
type Jobs struct {
	Queue                                       store.Whole
	State                                       store.State
	Kind, KeyPrefix, Group, Tag, Error, ErrorID string
	From, To                                    time.Time
}

// Check refuses a state that does not exist.
func (s Jobs) Check() error {
	if !slices.Contains([]store.State{"", store.Scheduled, store.Ready, store.Processing, store.Dead, store.Retrying}, s.State) {
		return record.Invalid("there is no state %q: give scheduled, ready, processing, dead or retrying", s.State)
	}
	return nil
}

// describe returns the filter as the end of a sentence, or "" if it selects every job.
func (s Jobs) describe() string {
	var parts []string
	for _, field := range [][2]string{
		{"state", string(s.State)}, {"kind", s.Kind}, {"key prefix", s.KeyPrefix}, {"group", s.Group}, {"tag", s.Tag}, {"error", s.Error}, {"error id", s.ErrorID},
		{"from", timeText(s.From)}, {"before", timeText(s.To)},
	} {
		if field[1] != "" {
			parts = append(parts, field[0]+" "+field[1])
		}
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func (s Jobs) matches(j *store.Stored) bool {
	at, text := j.Due, j.ErrorText()
	if j.State == store.Dead {
		at = j.Since
	}
	return (s.State == "" || j.Is(s.State)) &&
		(s.Tag == "" || slices.Contains(j.Tags, s.Tag)) &&
		(s.Kind == "" || dispatch.Match(s.Kind, j.Kind)) &&
		strings.HasPrefix(j.Key, s.KeyPrefix) &&
		(s.Group == "" || s.Group == j.Group) &&
		(s.Error == "" || strings.Contains(strings.ToLower(text), strings.ToLower(s.Error))) &&
		!at.Before(s.From) && (s.To.IsZero() || at.Before(s.To)) &&
		(s.ErrorID == "" || text != "" && s.ErrorID == shapeOf(j.Kind, text).ID)
}

// narrowed returns the parts of the filter that the store applies as it lists.
func (s Jobs) narrowed() store.Selection {
	return store.Selection{State: s.State, Group: s.Group, Tag: s.Tag, From: s.From, To: s.To}
}

// needsScan reports whether a scan is needed to miss none of the jobs. A listing can miss some,
// because jobs change state, and positions in a list shift with every claim. A tag's jobs
// keep their order whatever their state.
func (s Jobs) needsScan() bool { return s.Tag == "" && (s.State == "" || s.State == store.Ready) }

// read returns the matching jobs of one page, the next cursor, and how many jobs it read. With scan
// it reads the hash of records; otherwise it reads the state's jobs in their order.
func (s Jobs) read(ctx context.Context, at store.Cursor, scan bool) (matching []store.Listed, next *store.Cursor, read int, err error) {
	var page []store.Listed
	if scan {
		page, next, err = s.Queue.Scan(ctx, at)
	} else {
		page, next, err = s.Queue.List(ctx, s.narrowed(), at)
	}
	if err != nil {
		return nil, nil, 0, fmt.Errorf("list jobs: %w", err)
	}
	read = len(page)
	return slices.DeleteFunc(page, func(l store.Listed) bool { return !s.matches(&l.Stored) }), next, read, nil
}

// These bound the search when few jobs match the filter.
const maxPagesPerList, maxReadPerList = 100, 20_000

// List returns up to limit jobs (0: 100) from a cursor, and the cursor of the next page or "".
func (s Jobs) List(ctx context.Context, cursor string, limit int) (found []store.Listed, next string, err error) {
	at, err := store.ParseCursor(cursor)
	if limit = cmp.Or(limit, 100); limit < 0 {
		err = record.Invalid("the limit is negative: give a positive one")
	}
	for pages, read := 0, 0; err == nil && pages < maxPagesPerList && read < maxReadPerList && len(found) < limit; pages++ {
		page, after, n, err := s.read(ctx, at, false)
		found, read = append(found, page...), read+n
		switch {
		case err != nil:
			return nil, "", err
		case len(found) > limit:
			return found[:limit], found[limit-1].Next.String(), nil
		case after == nil:
			return found, "", nil
		}
		at = *after
	}
	return found, at.String(), err
}

// All yields every job that matches throughout the iteration. In rare cases it yields a job twice.
// Payloads that are stored externally are not loaded.
func (s Jobs) All(ctx context.Context) iter.Seq2[*store.Stored, error] {
	return func(yield func(*store.Stored, error) bool) {
		for at := (&store.Cursor{}); at != nil; {
			page, next, _, err := s.read(ctx, *at, s.needsScan())
			if err != nil {
				yield(nil, err)
				return
			}
			for _, listed := range page { // a copy, so that a payload loaded into it does not stay with the page
				if !yield(&listed.Stored, nil) {
					return
				}
			}
			at = next
		}
	}
}

// maxCounted bounds a count that has to read the jobs.
const maxCounted = 10_000

// Count returns how many jobs there are. If that takes reading more than about
// 10,000 it stops there, and whole is false: there may be more.
func (s Jobs) Count(ctx context.Context) (n int, whole bool, err error) {
	onlyStateAndTimes := s == Jobs{Queue: s.Queue, State: s.State, From: s.From, To: s.To}
	if onlyStateAndTimes && (s.State == store.Scheduled || s.State == store.Dead || s.State == store.Retrying) {
		n, err = s.Queue.CountByTime(ctx, s.narrowed())
		return n, err == nil, err
	}
	whole, err = s.sample(ctx, maxCounted, func(*store.Stored) { n++ })
	return n, whole, err
}

// sample visits the matching jobs among the first limit jobs of their state, and reports whether
// there are no more.
func (s Jobs) sample(ctx context.Context, limit int, visit func(*store.Stored)) (whole bool, err error) {
	at := &store.Cursor{}
	for at != nil && limit > 0 {
		page, next, read, err := s.read(ctx, *at, false)
		if err != nil {
			return false, err
		}
		for i := range page {
			visit(&page[i].Stored)
		}
		at, limit = next, limit-read
	}
	return at == nil, nil
}
