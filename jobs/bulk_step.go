package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A step ends after the page that reaches either bound.
const (
	maxPagesPerStep = 50
	maxStepTime     = 2 * time.Second
)

// maxTriesPerJob is how often a step reads a job that keeps changing, before it counts it as left.
const maxTriesPerJob = 20

// A BulkStep is a part of a change to many jobs.
type BulkStep struct {
	// Count is how many jobs it changed. It can be 0 before the last step.
	Count int
	// Next is the cursor of the next step, or "" after the last.
	Next string
	// Left is how many selected jobs it gave up on, because each time they had
	// changed since they were read. Starting again can take them.
	Left int
}

// CancelSome is a part of [Client.CancelAll], for callers that must answer soon:
// it looks at about 10,000 jobs, from cursor ("": the start). After an error it
// still returns the count, and can be repeated with the same cursor.
func (c *Client) CancelSome(ctx context.Context, f Filter, cursor string, opts ...BulkOption) (BulkStep, error) {
	if at, ok := strings.CutPrefix(cursor, resultsCursor); ok {
		return c.purgeResults(ctx, f, at, opts)
	}
	step, err := c.step(ctx, f, cursor, opts, bulkOp{
		// A scheduled job can be moved to a time that the state's own order has passed.
		scan:    f.needsScan() || f.State == Scheduled,
		byID:    f == Filter{Queue: f.Queue, Kind: f.Kind, KeyPrefix: f.KeyPrefix},
		include: func(*store.Stored, time.Time) bool { return true },
		change: func(q *store.Queue, targets []store.Target) ([]store.State, error) {
			return q.Cancel(ctx, targets, false)
		},
	})
	if err != nil || step.Next != "" {
		return step, err
	}
	last, err := c.purgeResults(ctx, f, "0", opts)
	step.Next = last.Next
	return step, err
}

// resultsCursor begins the cursor of a cancel that has only results left to delete.
const resultsCursor = "results."

// purgeResults is the end of a cancel of all a queue's jobs. One that spares some leaves the results.
func (c *Client) purgeResults(ctx context.Context, f Filter, cursor string, opts []BulkOption) (step BulkStep, err error) {
	if f != (Filter{Queue: f.Queue}) || slices.Contains(opts, DryRun()) {
		return step, nil
	}
	if _, err := strconv.ParseUint(cursor, 10, 64); err != nil {
		return step, changeError(errBadCursor)
	}
	err = c.changeQueue(f.Queue, func(q *store.Queue) (err error) {
		for start := time.Now(); cursor != "" && err == nil && time.Since(start) < maxStepTime; {
			cursor, err = q.PurgeSomeResults(ctx, cursor)
		}
		return err
	})
	if cursor != "" {
		step.Next = resultsCursor + cursor
	}
	return step, err
}

var errBadCursor = record.Invalid("the cursor is not one that a step returned: start again without it")

// RetrySome is a part of [Client.RetryAll], as [Client.CancelSome] is of CancelAll.
func (c *Client) RetrySome(ctx context.Context, f Filter, cursor string, opts ...BulkOption) (BulkStep, error) {
	f.State = cmp.Or(f.State, Dead)
	if f.State != Dead && f.State != Scheduled {
		return BulkStep{}, changeError(record.Invalid("%s jobs cannot be retried: choose dead or scheduled ones", f.State))
	}
	// A retried job can fail and come round again. It is not retried twice, because a
	// scan's order ignores due times, and jobs that died after the first step are left out.
	return c.step(ctx, f, cursor, opts, bulkOp{
		scan: f.State == Scheduled,
		include: func(s *store.Stored, began time.Time) bool {
			expired := s.Cause == record.Expired || !s.StartBy.IsZero() && !s.StartBy.After(began)
			return !expired && s.Cause != record.Unreadable && !s.Since.After(began)
		},
		change: func(q *store.Queue, targets []store.Target) ([]store.State, error) {
			_, was, err := q.Reschedule(ctx, targets, store.When{}, false)
			return was, err
		},
	})
}

// A bulkOp says how a bulk cancel or retry selects and changes jobs.
type bulkOp struct {
	scan    bool      // go through the records, and not the state's own order
	since   time.Time // see UnchangedSince
	byID    bool      // nothing that the filter looks at can change, so a job need not be as it was read
	include func(s *store.Stored, began time.Time) bool
	change  func(*store.Queue, []store.Target) ([]store.State, error)
}

func (c *Client) step(ctx context.Context, f Filter, cursor string, opts []BulkOption, op bulkOp) (BulkStep, error) {
	q, err := c.filtered(f)
	if err != nil {
		return BulkStep{}, changeError(err)
	}
	began, at, err := parseBulkCursor(ctx, q, cursor)
	if err != nil {
		return BulkStep{}, changeError(err)
	}
	for _, opt := range opts {
		if !opt.unchangedSince.IsZero() {
			op.since, op.byID = opt.unchangedSince, false
		}
	}
	var step BulkStep
	for pages, start := 0, time.Now(); pages < maxPagesPerStep && time.Since(start) < maxStepTime; pages++ {
		page, next, err := f.read(ctx, q, at, op.scan)
		if err == nil && slices.Contains(opts, DryRun()) {
			step.Count += len(op.targets(page, began))
		} else if err == nil {
			err = op.apply(ctx, q, f, began, page, &step)
		}
		if err != nil {
			return step, changeError(err)
		}
		if next == nil {
			return step, nil
		}
		at = *next
	}
	step.Next = fmt.Sprintf("%d.%s", began.UnixMilli(), at)
	return step, nil
}

// parseBulkCursor reads a step's cursor: when the first step began, on Redis's clock, and where to go on.
func parseBulkCursor(ctx context.Context, q *store.Queue, cursor string) (began time.Time, at store.Cursor, err error) {
	if cursor == "" {
		stats, err := q.Stats(ctx)
		return stats.Now, at, err
	}
	number, place, _ := strings.Cut(cursor, ".")
	ms, numberErr := strconv.ParseInt(number, 10, 64)
	at, err = store.ParseCursor(place)
	if err != nil || numberErr != nil || place == "" {
		return began, at, errBadCursor
	}
	return time.UnixMilli(ms), at, nil
}

func (op bulkOp) targets(page []store.Stored, began time.Time) (targets []store.Target) {
	for i := range page {
		switch s := &page[i]; {
		case !op.include(s, began), !op.since.IsZero() && s.Stamped().After(op.since):
		case op.byID:
			targets = append(targets, store.Target{ID: s.ID})
		default:
			targets = append(targets, s.Target())
		}
	}
	return targets
}

// apply changes a page of selected jobs, and counts them in step. A script refuses a job that
// has changed since it was read, so that one is read again, and tried again if f still selects it.
func (op bulkOp) apply(ctx context.Context, q *store.Queue, f Filter, began time.Time, page []store.Stored, step *BulkStep) error {
	targets := op.targets(page, began)
	for try := 0; try < maxTriesPerJob && len(targets) > 0; try++ {
		was, err := op.change(q, targets)
		var missed []record.ID
		for i, state := range was {
			if state == "" {
				missed = append(missed, targets[i].ID)
			} else if state != store.LeftUnreadable {
				step.Count++
			}
		}
		if err != nil {
			return err
		}
		if page, err = q.Describe(ctx, missed...); err != nil {
			return err
		}
		targets = op.targets(slices.DeleteFunc(page, func(s store.Stored) bool {
			info := encodedInfoOf(q.Name, &s)
			return !f.matches(&info)
		}), began)
	}
	step.Left += len(targets)
	return nil
}
