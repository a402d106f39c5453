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

// A BulkStep is a part of a change to many jobs.
type BulkStep struct {
	// Count is how many jobs it changed. It can be 0 before the last step.
	Count int
	// Next is the cursor of the next step, or "" after the last.
	Next string
}

// CancelSome is a part of [Client.CancelAll], for callers that must answer soon:
// it looks at about 10,000 jobs, from cursor ("": the start). After an error it
// still returns the count, and can be repeated with the same cursor.
func (c *Client) CancelSome(ctx context.Context, f Filter, cursor string, opts ...BulkOption) (BulkStep, error) {
	return c.step(ctx, f, cursor, opts, bulkOp{
		scan:    f.needsScan(),
		include: func(*store.Stored, time.Time) bool { return true },
		change: func(q *store.Queue, targets []store.Target) ([]store.State, error) {
			return q.Cancel(ctx, targets, false)
		},
	})
}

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
	scan    bool // go through the records, and not the state's own order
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
	var step BulkStep
	for pages, start := 0, time.Now(); pages < maxPagesPerStep && time.Since(start) < maxStepTime; pages++ {
		targets, next, err := op.read(ctx, q, f, at, began)
		if err == nil {
			err = op.apply(q, targets, slices.Contains(opts, DryRun()), &step.Count)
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
		return began, at, record.Invalid("the cursor is not one that a step returned: start again without it")
	}
	return time.UnixMilli(ms), at, nil
}

func (op bulkOp) read(ctx context.Context, q *store.Queue, f Filter, at store.Cursor, began time.Time) (targets []store.Target, next *store.Cursor, err error) {
	page, next, err := f.read(ctx, q, at, op.scan)
	for i := range page {
		if s := &page[i]; op.include(s, began) {
			targets = append(targets, s.Target())
		}
	}
	return targets, next, err
}

func (op bulkOp) apply(q *store.Queue, targets []store.Target, dryRun bool, count *int) error {
	if dryRun || len(targets) == 0 {
		*count += len(targets)
		return nil
	}
	was, err := op.change(q, targets)
	for _, state := range was {
		if state != "" && state != store.LeftUnreadable {
			*count++
		}
	}
	return err
}
