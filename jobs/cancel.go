package jobs

import (
	"context"
	"slices"

	"github.com/dueq-go/dueq/internal/store"
)

// A CancelOption is a setting of [Client.Cancel].
type CancelOption struct{ interrupt bool }

// Interrupt also cancels the context of the job's handler, if one is running.
func Interrupt() CancelOption { return CancelOption{interrupt: true} }

// A CancelResult is what a cancel found.
type CancelResult struct {
	// Found is false if the key had no job: it never had one, or that is done or cancelled.
	Found bool
	// Running is true if a handler had begun. It is not run again, whatever it returns.
	Running bool
	// Was is the state the job was in.
	Was State
	// Deferred says that the cancel is a row of an outbox. What it will find is not known, so the rest is zero.
	Deferred bool
}

// Cancel removes a job in any state and frees its key. Unless the result says
// that it is running, the job will not start.
func (c *Client) Cancel(ctx context.Context, job Ref, opts ...CancelOption) (CancelResult, error) {
	q, err := c.locate(job)
	if err != nil {
		return CancelResult{}, changeError(err)
	}
	interrupt := slices.Contains(opts, Interrupt())
	if c.outbox() != nil {
		err := c.deferChanges(ctx, store.Change{Op: store.OpCancel, Queue: q.Name, Job: store.Job{ID: job.id()}, Interrupt: interrupt})
		return CancelResult{Deferred: err == nil}, err
	}
	was, err := q.Cancel(ctx, []store.Target{{ID: job.id()}}, interrupt)
	if err != nil {
		return CancelResult{}, changeError(err)
	}
	return CancelResult{Found: was[0] != "", Running: was[0] == store.Processing, Was: State(was[0])}, nil
}
