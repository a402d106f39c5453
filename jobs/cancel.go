package jobs

import (
	"cmp"
	"context"

	"github.com/dueq-go/dueq/internal/store"
)

// A CancelOption is a setting of [Client.Cancel].
type CancelOption struct {
	interrupt bool
	revision  *string
}

// Interrupt also cancels the context of the job's handler, if one is running.
func Interrupt() CancelOption { return CancelOption{interrupt: true} }

// CancelIf cancels the job only if it still has the [Info.Revision] with which it was read.
// So a decision about one job cannot hit another that has since taken its key.
func CancelIf(revision string) CancelOption { return CancelOption{revision: &revision} }

func joinCancelOptions(opts []CancelOption) (all CancelOption) {
	for _, o := range opts {
		all = CancelOption{interrupt: all.interrupt || o.interrupt, revision: cmp.Or(o.revision, all.revision)}
	}
	return all
}

// A CancelResult is what a cancel found.
type CancelResult struct {
	// Found is false if the key had no job: it never had one, or that is done or cancelled.
	Found bool
	// Running is true if a handler had begun. It is not run again, whatever it returns.
	Running bool
	// Was is the state the job was in.
	Was State
	// Changed says that nothing was done, because the job is gone or no longer as [CancelIf] asked. The rest is then zero.
	Changed bool
	// Deferred says that the cancel is a row of an outbox. What it will find is not known, so the rest is zero.
	Deferred bool
}

// Cancel removes a job in any state and frees its key. Unless the result says
// that it is running, the job will not start.
func (c *Client) Cancel(ctx context.Context, job Ref, opts ...CancelOption) (CancelResult, error) {
	o := joinCancelOptions(opts)
	q, target, err := c.target(job, o.revision)
	if err != nil {
		return CancelResult{}, changeError(err)
	}
	was, err := q.Cancel(ctx, []store.Target{target}, o.interrupt)
	if err != nil {
		return CancelResult{}, changeError(err)
	}
	if was[0] == "" {
		return CancelResult{Changed: o.revision != nil}, nil
	}
	return CancelResult{Found: true, Running: was[0] == store.Processing, Was: State(was[0])}, nil
}

// target locates a job to change. If there is a revision, the job must be at it.
func (c *Client) target(job Ref, revision *string) (*store.Queue, store.Target, error) {
	q, err := c.locate(job)
	if err != nil || revision == nil {
		return q, store.Target{ID: job.id()}, err
	}
	target, err := store.TargetAt(job.id(), *revision)
	return q, target, err
}
