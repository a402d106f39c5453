package jobs

import (
	"context"
	"fmt"
)

// A BulkOption is a setting of a change to many jobs.
type BulkOption struct{ dryRun bool }

// DryRun makes a call report what it would change, and change nothing.
func DryRun() BulkOption { return BulkOption{dryRun: true} }

// CancelAll cancels the jobs that f selects, a page at a time, and returns how
// many, also after an error. A job that changes between being read and being
// cancelled is left alone.
func (c *Client) CancelAll(ctx context.Context, f Filter, opts ...BulkOption) (int, error) {
	return allSteps(func(cursor string) (BulkStep, error) { return c.CancelSome(ctx, f, cursor, opts...) })
}

// RetryAll makes the dead jobs that f selects due now, oldest first and with all
// their attempts, and returns how many, also after an error. With the State
// Scheduled it does so for scheduled jobs instead, in no order. Jobs past their
// deadline and unreadable ones are left out.
func (c *Client) RetryAll(ctx context.Context, f Filter, opts ...BulkOption) (int, error) {
	return allSteps(func(cursor string) (BulkStep, error) { return c.RetrySome(ctx, f, cursor, opts...) })
}

func allSteps(take func(cursor string) (BulkStep, error)) (count int, err error) {
	for step := (BulkStep{}); ; {
		step, err = take(step.Next)
		count += step.Count
		if err != nil && count > 0 {
			err = fmt.Errorf("after %d jobs: %w", count, err)
		}
		if err != nil || step.Next == "" {
			return count, err
		}
	}
}
