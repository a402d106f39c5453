package jobs

import (
	"context"
	"fmt"
	"time"
)

// A BulkOption is a setting of a change to many jobs.
type BulkOption struct {
	dryRun         bool
	unchangedSince time.Time
}

// DryRun makes a call report what it would change, and change nothing.
func DryRun() BulkOption { return BulkOption{dryRun: true} }

// UnchangedSince leaves out the jobs that were scheduled, moved or run after t, so that a cancel or retry
// takes no more than a dry run at t counted. It goes by the clocks of the processes that made those changes.
func UnchangedSince(t time.Time) BulkOption { return BulkOption{unchangedSince: t} }

// CancelAll cancels the jobs that f selects, a page at a time, and returns how
// many, also after an error. A job that f selects from start to end is cancelled,
// even while it runs and retries. If f looks at more than kinds and keys, a job can
// change too fast to be caught: the rest are then cancelled, and the error says
// how many are left, as [BulkStep.Left] does. If f selects the whole queue, the results
// that its jobs have left go too.
func (c *Client) CancelAll(ctx context.Context, f Filter, opts ...BulkOption) (int, error) {
	return allSteps(func(cursor string) (BulkStep, error) { return c.CancelSome(ctx, f, cursor, opts...) })
}

// RetryAll makes the dead jobs that f selects due now, oldest first and with all
// their attempts, and returns how many, also after an error. With the State
// Scheduled it does so for scheduled jobs instead, in no order. Jobs past their
// deadline and unreadable ones are left out. Jobs that keep changing are reported
// as by [Client.CancelAll].
func (c *Client) RetryAll(ctx context.Context, f Filter, opts ...BulkOption) (int, error) {
	return allSteps(func(cursor string) (BulkStep, error) { return c.RetrySome(ctx, f, cursor, opts...) })
}

func allSteps(take func(cursor string) (BulkStep, error)) (count int, err error) {
	for step, left := (BulkStep{}), 0; ; {
		step, err = take(step.Next)
		count, left = count+step.Count, left+step.Left
		if err == nil && step.Next == "" && left > 0 {
			return count, fmt.Errorf("%d of the selected jobs kept changing, and are left: try again, or pause the queue first", left)
		}
		if err != nil && count > 0 {
			err = fmt.Errorf("after %d jobs: %w", count, err)
		}
		if err != nil || step.Next == "" {
			return count, err
		}
	}
}
