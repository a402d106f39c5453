package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"math"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

// Cron returns one recurring job, and reports whether there is one.
func (a Admin) Cron(ctx context.Context, queue, name string) (info jobs.CronInfo, found bool, err error) {
	q, err := a.queue(queue)
	if err != nil {
		return info, false, err
	}
	stored, found, err := q.For(name).Cron(ctx, name)
	if !found {
		return info, false, err
	}
	return hidden.Open(a.client).CronInfo(q.For(name), &stored), true, nil
}

// RemoveCronIf removes a recurring job unless it has been set again since the revision was read.
// Jobs that it has made since then do not prevent the removal.
func (a Admin) RemoveCronIf(ctx context.Context, queue, name, revision string) (removed bool, err error) {
	q, err := a.queue(queue)
	if err == nil {
		removed, err = q.For(name).RemoveCronIf(ctx, name, revision)
	}
	return removed, changeError(err)
}

// PauseCron pauses or resumes a recurring job, and reports whether there is one.
func (a Admin) PauseCron(ctx context.Context, queue, name string, paused bool) (found bool, err error) {
	q, err := a.queue(queue)
	if err == nil {
		found, err = q.For(name).PauseCron(ctx, name, paused)
	}
	return found, changeError(err)
}

// A CronPage is a part of the list of recurring jobs.
type CronPage struct {
	Crons []jobs.CronInfo
	// Next is the cursor of the next page, or "" after the last.
	Next string
}

const maxCronPage = 1000

// Crons returns up to limit recurring jobs, or all of them if limit is 0, sorted by queue and name.
// The cursor is "" or the Next of the page before. With an error, the page still has the recurring
// jobs of the queues that could be read.
func (a Admin) Crons(ctx context.Context, cursor string, limit int) (CronPage, error) {
	after, err := parseCronCursor(cursor)
	if limit < 0 || limit > maxCronPage {
		err = record.Invalid("the limit is %d: give 1 to %d", limit, maxCronPage)
	}
	if err != nil {
		return CronPage{}, err
	}
	limit = cmp.Or(limit, math.MaxInt-1)
	// Read one more than the limit, to learn whether there is another page.
	crons, err := a.cronsAfter(ctx, after, limit+1)
	if len(crons) <= limit {
		return CronPage{Crons: crons}, err
	}
	last := crons[limit-1]
	return CronPage{Crons: crons[:limit], Next: cronCursor{last.Job.Queue, last.Name}.String()}, err
}

// cronsAfter returns at least limit recurring jobs, if there are so many.
func (a Admin) cronsAfter(ctx context.Context, after cronCursor, limit int) (crons []jobs.CronInfo, err error) {
	names, err := a.store.WholeNames(ctx)
	if err != nil {
		return nil, err
	}
	first, _ := slices.BinarySearch(names, after.queue)
	names, err = a.store.WithCrons(ctx, names[first:])
	for size := 1; len(names) > 0 && len(crons) < limit; size *= 2 { // the first queue may fill the page
		some := names[:min(size, len(names))]
		stored, errs := store.ReadWholes(ctx, a.store, some, func(q store.Whole) ([]store.StoredCron, error) {
			if q.Name == after.queue {
				return q.CronsAfter(ctx, after.name, limit-len(crons))
			}
			return q.CronsAfter(ctx, "", limit-len(crons))
		})
		for i, name := range some {
			for j := range stored[i] {
				crons = append(crons, hidden.Open(a.client).CronInfo(a.store.Whole(name).First(), &stored[i][j]))
			}
		}
		names, err = names[len(some):], cmp.Or(err, store.FirstError(some, errs))
	}
	return crons, err
}

// A cronCursor is the last recurring job of a page.
type cronCursor struct{ queue, name string }

func (c cronCursor) String() string {
	return base64.RawURLEncoding.EncodeToString([]byte(c.queue)) + "." + base64.RawURLEncoding.EncodeToString([]byte(c.name))
}

func parseCronCursor(text string) (cronCursor, error) {
	queueText, nameText, whole := strings.Cut(text, ".")
	queue, badQueue := base64.RawURLEncoding.DecodeString(queueText)
	name, badName := base64.RawURLEncoding.DecodeString(nameText)
	if text != "" && (!whole || badQueue != nil || badName != nil) {
		return cronCursor{}, record.Invalid("the cursor %.60q is not from a list of recurring jobs: give the one that came with the page before", text)
	}
	return cronCursor{string(queue), string(name)}, nil
}
