package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A RescheduleOption is a setting of [Client.RescheduleIn] and [Client.RescheduleAt].
type RescheduleOption struct {
	force    bool
	revision *string
}

// Force reschedules a job even while it runs. The current run continues, but its outcome is
// ignored.
func Force() RescheduleOption { return RescheduleOption{force: true} }

// RescheduleIf is [CancelIf] for a reschedule. Of two calls with the same revision, only the first
// has an effect.
func RescheduleIf(revision string) RescheduleOption { return RescheduleOption{revision: &revision} }

func joinRescheduleOptions(opts []RescheduleOption) (all RescheduleOption) {
	for _, o := range opts {
		all = RescheduleOption{force: all.force || o.force, revision: cmp.Or(o.revision, all.revision)}
	}
	return all
}

// A RescheduleResult is what a reschedule found and did.
type RescheduleResult struct {
	Found bool
	// Rescheduled is false if the job was not found, or is running and [Force] was not given.
	Rescheduled bool
	// Was is the state the job was in.
	Was State
	// Due is the new due time.
	Due time.Time
	// Changed is true if nothing was rescheduled because the job is gone or no longer has the
	// revision given to [RescheduleIf]. The other fields are then zero.
	Changed bool
	// Deferred is true if the reschedule was written to an outbox, to be applied later. Its result
	// is not known yet, so the other fields are zero.
	Deferred bool
}

// RescheduleIn makes a job due after d, with the same payload. A dead job is revived with its
// attempts reset, so a d of 0 retries it. A deadline that is not after the new time is dropped.
func (c *Client) RescheduleIn(ctx context.Context, job Ref, d time.Duration, opts ...RescheduleOption) (RescheduleResult, error) {
	return c.reschedule(ctx, job, store.When{In: d}, opts)
}

// RescheduleAt is [Client.RescheduleIn] with a time in place of a delay.
func (c *Client) RescheduleAt(ctx context.Context, job Ref, t time.Time, opts ...RescheduleOption) (RescheduleResult, error) {
	if t.IsZero() {
		return RescheduleResult{}, changeError(errZeroTime)
	}
	return c.reschedule(ctx, job, store.When{At: t}, opts)
}

func (c *Client) reschedule(ctx context.Context, job Ref, when store.When, opts []RescheduleOption) (RescheduleResult, error) {
	o := joinRescheduleOptions(opts)
	q, target, err := c.target(ctx, job, o.revision)
	if err = cmp.Or(err, when.Check()); err != nil {
		return RescheduleResult{}, changeError(err)
	}
	due, was, err := q.Reschedule(ctx, []store.Target{target}, when, o.force)
	if err == nil && was[0] == "" {
		err = q.CheckMisnamed(ctx, job.id())
	}
	if err != nil {
		return RescheduleResult{}, changeError(err)
	}
	switch was[0] {
	case "":
		return RescheduleResult{Changed: o.revision != nil}, nil
	case store.LeftRunning:
		return RescheduleResult{Found: true, Was: Processing}, nil
	case store.LeftUnreadable:
		return RescheduleResult{}, changeError(fmt.Errorf("%w: cancel the job or schedule it anew", record.ErrUnreadable))
	default:
		return RescheduleResult{Found: true, Rescheduled: true, Was: State(was[0]), Due: due}, nil
	}
}
