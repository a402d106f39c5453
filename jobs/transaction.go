package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A Scheduler schedules, cancels, reschedules and signals jobs. It is a [*Client],
// or a database transaction that package outbox has wrapped.
type Scheduler interface {
	Schedule(ctx context.Context, requests ...Request) ([]Receipt, error)
	Cancel(ctx context.Context, job Ref, opts ...CancelOption) (CancelResult, error)
	CancelTag(ctx context.Context, tag string, opts ...CancelOption) (int, error)
	RescheduleIn(ctx context.Context, job Ref, d time.Duration, opts ...RescheduleOption) (RescheduleResult, error)
	RescheduleAt(ctx context.Context, job Ref, t time.Time, opts ...RescheduleOption) (RescheduleResult, error)

	signal(ctx context.Context, job Ref, name string, plain []byte) (SignalResult, error)
}

// A transaction is the Scheduler of package outbox. It validates changes as its client does, and
// writes them to an outbox instead of Redis.
type transaction struct {
	client *Client
	insert func(context.Context, []store.Change) error
}

// Transaction returns a Scheduler that passes its changes to insert.
func (in internals) Transaction(insert func(context.Context, []store.Change) error) Scheduler {
	return transaction{client: in.client, insert: insert}
}

func (tx transaction) write(ctx context.Context, changes ...store.Change) error {
	// A transaction does not call Redis, so each row carries its kind's former names for the
	// forwarder to store.
	for i := range changes {
		c := &changes[i]
		if names := namesOf(refOf(c.Queue, c.Job.ID)); names != nil {
			c.Formerly = names[1:]
		}
		if err := tx.client.store.Limits.CheckNames(c.Formerly); err != nil {
			return changeError(err)
		}
	}
	if err := tx.insert(ctx, changes); err != nil {
		return fmt.Errorf("%w: %w", ErrNotStored, err)
	}
	return nil
}

func (tx transaction) Schedule(ctx context.Context, requests ...Request) ([]Receipt, error) {
	return tx.client.wrap(tx.writeRequests)(ctx, requests)
}

func (tx transaction) writeRequests(ctx context.Context, requests []Request) ([]Receipt, error) {
	changes, receipts := make([]store.Change, len(requests)), make([]Receipt, len(requests))
	for i := range requests {
		j, err := tx.client.prepare(ctx, &requests[i])
		if err != nil {
			return nil, changeError(withPosition(err, i, len(requests)))
		}
		changes[i] = store.Change{Op: store.OpSchedule, Queue: j.queue.Whole().Name, Job: j.Job}
		receipts[i] = Receipt{Ref: refOf(j.queue.Name, j.ID), Status: Deferred}
	}
	if err := tx.write(ctx, changes...); err != nil {
		return nil, err
	}
	return receipts, nil
}

func (tx transaction) Cancel(ctx context.Context, job Ref, opts ...CancelOption) (CancelResult, error) {
	o := joinCancelOptions(opts)
	err := tx.change(ctx, job, o.revision, store.Change{Op: store.OpCancel, Interrupt: o.interrupt})
	return CancelResult{Deferred: err == nil}, err
}

func (tx transaction) CancelTag(ctx context.Context, tag string, opts ...CancelOption) (int, error) {
	o, err := tx.client.checkTagCancel(tag, opts)
	if err != nil {
		return 0, err
	}
	return 0, tx.write(ctx, store.Change{Op: store.OpCancelTag, Tag: tag, Interrupt: o.interrupt})
}

func (tx transaction) RescheduleIn(ctx context.Context, job Ref, d time.Duration, opts ...RescheduleOption) (RescheduleResult, error) {
	return tx.reschedule(ctx, job, store.When{In: d}, opts)
}

func (tx transaction) RescheduleAt(ctx context.Context, job Ref, t time.Time, opts ...RescheduleOption) (RescheduleResult, error) {
	if t.IsZero() {
		return RescheduleResult{}, changeError(errZeroTime)
	}
	return tx.reschedule(ctx, job, store.When{At: t}, opts)
}

func (tx transaction) reschedule(ctx context.Context, job Ref, when store.When, opts []RescheduleOption) (RescheduleResult, error) {
	o := joinRescheduleOptions(opts)
	err := tx.change(ctx, job, o.revision, store.Change{Op: store.OpReschedule, Job: store.Job{When: when}, Force: o.force})
	return RescheduleResult{Deferred: err == nil}, err
}

// change writes a cancel or a reschedule of the job.
func (tx transaction) change(ctx context.Context, job Ref, revision *string, change store.Change) error {
	q, err := tx.client.locate(job)
	if err == nil && revision != nil {
		err = record.Invalid("a transaction cannot compare a job's revision: leave out CancelIf and RescheduleIf, or use the client from jobs.Open")
	}
	if err = cmp.Or(err, change.Job.When.Check()); err != nil {
		return changeError(err)
	}
	change.Queue, change.Job.ID = q.Whole().Name, job.id()
	return tx.write(ctx, change)
}

func (tx transaction) signal(ctx context.Context, job Ref, name string, plain []byte) (SignalResult, error) {
	q, payload, err := tx.client.prepareSignal(job, name, plain)
	if err != nil {
		return "", changeError(err)
	}
	change := store.Change{Op: store.OpSignal, Queue: q.Whole().Name, Job: store.Job{ID: job.id()}, Signal: name}
	change.Job.Payload = payload
	if err := tx.write(ctx, change); err != nil {
		return "", err
	}
	return SignalDeferred, nil
}
