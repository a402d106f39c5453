package jobs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/selection"
)

// A BulkOption is an option of [Client.CancelAll] and [Client.RetryAll].
type BulkOption struct {
	dryRun         bool
	unchangedSince time.Time
}

// DryRun makes a call report what it would change, and change nothing.
func DryRun() BulkOption { return BulkOption{dryRun: true} }

// UnchangedSince leaves out the jobs that were scheduled, moved or run after t, so that a cancel or
// retry affects no more jobs than a dry run at t counted. It compares t with the clocks of the
// processes that made those changes.
func UnchangedSince(t time.Time) BulkOption { return BulkOption{unchangedSince: t} }

// CancelAll cancels the jobs that f selects, a page at a time. It returns how many it cancelled,
// even if it also returns an error. If f selects the whole queue, the stored results of the queue's
// jobs are deleted too.
//
// A job that matches f throughout the call is cancelled, even if it is running or retrying. But if
// f filters on more than kinds and keys, a job can change too fast to be caught. CancelAll then
// cancels the other jobs, and its error says how many are left.
func (c *Client) CancelAll(ctx context.Context, f Filter, opts ...BulkOption) (int, error) {
	return c.changeAll(ctx, f, selection.Change{}, opts)
}

// RetryAll makes the dead jobs that f selects due now, oldest first, and resets their attempts. It
// returns how many it retried, even if it also returns an error. If f.State is [Retrying] or
// [Scheduled], it makes the selected jobs in that state due now instead. With Scheduled, f must
// also set another filter.
//
// Unreadable jobs and jobs past their deadline are skipped. Jobs that keep changing are reported in
// the error, as in [Client.CancelAll].
func (c *Client) RetryAll(ctx context.Context, f Filter, opts ...BulkOption) (int, error) {
	return c.changeAll(ctx, f, selection.Change{Retry: true}, opts)
}

func (c *Client) changeAll(ctx context.Context, f Filter, change selection.Change, opts []BulkOption) (int, error) {
	selected, err := hidden.Open(c).Select(f)
	if err != nil {
		return 0, changeError(err)
	}
	change.For = math.MaxInt64
	for _, o := range opts {
		change.DryRun, change.UnchangedSince = change.DryRun || o.dryRun, cmp.Or(o.unchangedSince, change.UnchangedSince)
	}
	done, err := selected.Change(ctx, change)
	if err == nil && done.Left > 0 {
		return done.Count, fmt.Errorf("%d of the selected jobs kept changing, and are left: try again, or pause the queue first", done.Left)
	}
	return done.Count, bulkError(done.Count, err)
}

// bulkError is changeError for a call that had changed n jobs when it ended.
func bulkError(n int, err error) error {
	if err != nil && n > 0 {
		return fmt.Errorf("after %d jobs: %w", n, changeError(err))
	}
	return changeError(err)
}
