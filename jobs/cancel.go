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

// CancelIf cancels the job only if its [Info.Revision] is still the given revision. This keeps a
// decision about one job from affecting a newer job with the same key.
func CancelIf(revision string) CancelOption { return CancelOption{revision: &revision} }

func joinCancelOptions(opts []CancelOption) (all CancelOption) {
	for _, o := range opts {
		all = CancelOption{interrupt: all.interrupt || o.interrupt, revision: cmp.Or(o.revision, all.revision)}
	}
	return all
}

// A CancelResult is what a cancel found.
type CancelResult struct {
	// Found is false if the key had no job: none was scheduled, or the job is already done or
	// cancelled.
	Found bool
	// Running is true if the job's handler had started. The job does not run again, whatever the
	// handler returns.
	Running bool
	// Was is the state the job was in.
	Was State
	// Changed is true if nothing was cancelled because the job is gone or no longer has the
	// revision given to [CancelIf]. The other fields are then zero.
	Changed bool
	// Deferred is true if the cancel was written to an outbox, to be applied later. Its result is
	// not known yet, so the other fields are zero.
	Deferred bool
}

// Cancel removes a job in any state and frees its key. If the job's handler has already started,
// the result says so. Otherwise the job never starts.
func (c *Client) Cancel(ctx context.Context, job Ref, opts ...CancelOption) (CancelResult, error) {
	o := joinCancelOptions(opts)
	q, target, err := c.target(ctx, job, o.revision)
	if err != nil {
		return CancelResult{}, changeError(err)
	}
	was, err := q.Cancel(ctx, []store.Target{target}, o.interrupt)
	if err == nil && was[0] == "" {
		err = q.CheckMisnamed(ctx, job.id())
	}
	if err != nil {
		return CancelResult{}, changeError(err)
	}
	if was[0] == "" {
		return CancelResult{Changed: o.revision != nil}, nil
	}
	return CancelResult{Found: true, Running: was[0] == store.Processing, Was: State(was[0])}, nil
}

// target locates a job to change. If revision is not nil, the change applies only while the job has
// that revision.
func (c *Client) target(ctx context.Context, job Ref, revision *string) (*store.Queue, store.Target, error) {
	q, err := c.locate(job)
	if err == nil {
		err = c.storeNames(ctx, job)
	}
	if err != nil || revision == nil {
		return q, store.Target{ID: job.id()}, err
	}
	target, err := store.TargetAt(job.id(), *revision)
	return q, target, err
}
