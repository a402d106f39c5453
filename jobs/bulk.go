package jobs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/store"
)

// A BulkOption is a setting of a change to many jobs.
type BulkOption struct{ dryRun bool }

// DryRun makes a call report what it would change, and change nothing.
func DryRun() BulkOption { return BulkOption{dryRun: true} }

// CancelAll cancels the jobs that f selects, a page at a time, and returns how
// many, also after an error. A job that changes between being read and being
// cancelled is left alone.
func (c *Client) CancelAll(ctx context.Context, f Filter, opts ...BulkOption) (int, error) {
	all := func(*store.Stored) bool { return true }
	return c.changeAll(ctx, f, opts, all, func(q *store.Queue, targets []store.Target) ([]store.State, error) {
		return q.Cancel(ctx, targets, false)
	})
}

// RetryAll makes the dead jobs that f selects due now, with all their attempts,
// and returns how many, also after an error. With the State Scheduled it does so
// for scheduled jobs instead. Jobs past their deadline and unreadable ones are left out.
func (c *Client) RetryAll(ctx context.Context, f Filter, opts ...BulkOption) (int, error) {
	if f.State == "" {
		f.State = Dead
	}
	if f.State != Dead && f.State != Scheduled {
		return 0, changeError(store.Invalid("%s jobs cannot be retried: choose dead or scheduled ones", f.State))
	}
	q, err := c.queue(f.Queue)
	if err != nil {
		return 0, changeError(err)
	}
	start, err := q.Stats(ctx)
	if err != nil {
		return 0, changeError(err)
	}
	// A retried job can fail and come round again. The walk still ends, because it
	// takes no job that died after it began, and no more than there were then.
	left := start.Dead
	if f.State == Scheduled {
		left = start.Scheduled
	}
	// A scheduled job is met again if its retry waits behind overdue jobs, or has
	// failed. Its new ticket tells, so nothing is remembered for each job.
	began, lastRetry := store.TicketNow(), time.Time{}
	metAgain := func(s *store.Stored) bool {
		hasRun := !s.FirstDue().Equal(s.Due)
		return s.State == store.Scheduled && (hasRun || !s.Due.After(lastRetry)) && s.TicketedSince(began)
	}
	worthIt := func(s *store.Stored) bool {
		expired := s.Cause == store.Expired || !s.StartBy.IsZero() && !s.StartBy.After(start.Now)
		if expired || s.Cause == store.Unreadable || s.Since.After(start.Now) || metAgain(s) {
			return false
		}
		left--
		return left >= 0
	}
	return c.changeAll(ctx, f, opts, worthIt, func(q *store.Queue, targets []store.Target) ([]store.State, error) {
		due, was, err := q.Reschedule(ctx, targets, store.When{}, false)
		lastRetry = due
		return was, err
	})
}

func (c *Client) changeAll(ctx context.Context, f Filter, opts []BulkOption,
	include func(*store.Stored) bool, change func(*store.Queue, []store.Target) ([]store.State, error),
) (int, error) {
	changed := 0
	err := c.walk(ctx, f, func(q *store.Queue, page []store.Stored) (bool, error) {
		var targets []store.Target
		for i := range page {
			if include(&page[i]) {
				targets = append(targets, page[i].Target())
			}
		}
		if slices.Contains(opts, DryRun()) || len(targets) == 0 {
			changed += len(targets)
			return true, nil
		}
		was, err := change(q, targets)
		if err != nil {
			return false, err
		}
		for _, state := range was {
			if state != "" && state != store.LeftUnreadable {
				changed++
			}
		}
		return true, nil
	})
	if err != nil {
		return changed, fmt.Errorf("after %d jobs: %w", changed, changeError(err))
	}
	return changed, nil
}
