package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A job that a worker cannot take is usual in a rolling deploy, so it is offered
// again, after half as long as it has waited so far.
const (
	minPutOff   = 100 * time.Millisecond
	maxPutOff   = 5 * time.Minute
	putOffLimit = 24 * time.Hour
)

// judge turns what a handler returned into the run's acknowledgement.
func (r *run) judge(err error, start time.Time, limits record.Limits) {
	ack, end := store.Ack{Outcome: record.Done}, r.clock.now()
	if err != nil {
		ack, r.err = r.verdict(err, end, limits)
	}
	if r.err != nil {
		ack.Error = fmt.Sprint(r.err) // which survives an Error method that panics
	}
	ack.Of, ack.Start, ack.End = r.job, start, end
	r.ack = ack
}

func (r *run) verdict(err error, now time.Time, limits record.Limits) (store.Ack, error) {
	v, ok := errors.AsType[*dispatch.Verdict](err)
	if !ok {
		v = &dispatch.Verdict{}
	}
	switch v.Action {
	case dispatch.Snooze:
		return store.Ack{Outcome: record.Snoozed, Delay: v.Delay}, nil
	case dispatch.Again:
		if err := limits.CheckPayload(v.Payload); err != nil {
			return store.Ack{Outcome: record.Dead, Cause: record.Permanent}, fmt.Errorf("the successor: %w", err)
		}
		return store.Ack{Outcome: record.Again, Delay: v.Delay, Payload: v.Payload}, nil
	case dispatch.Permanent:
		return store.Ack{Outcome: record.Dead, Cause: record.Permanent}, err
	case dispatch.Undecodable:
		return putOff(r.job, now), err
	case dispatch.RetryAfter:
		return r.fail(v.Delay), err
	}
	if errors.Is(r.ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %s: %w", r.route.Policy.Timeout, err)
	} else if r.stopped.Load() {
		return store.Ack{Outcome: record.Released}, nil
	}
	return r.fail(r.route.Policy.Backoff(r.job.Attempts + 1)), err
}

func (r *run) fail(delay time.Duration) store.Ack {
	if r.job.Attempts+1 >= r.maxAttempts() {
		return store.Ack{Outcome: record.Dead, Cause: record.Exhausted}
	}
	return store.Ack{Outcome: record.Failed, Delay: delay}
}

// refuse returns the acknowledgement of a job that no handler can be given.
func refuse(d *store.Delivery, now time.Time) (store.Ack, error) {
	ack, err := putOff(d, now), d.Err
	switch {
	case errors.Is(err, record.ErrUnreadable):
		ack = store.Ack{Outcome: record.Dead, Cause: record.Unreadable}
	case err == nil:
		err = fmt.Errorf("no handler for the kind %q: register one, or start a worker that has one", d.Kind)
	}
	ack.End, ack.Error = now, err.Error()
	return ack, err
}

func putOff(d *store.Delivery, now time.Time) store.Ack {
	var waited time.Duration
	if d.Cause == record.Waiting {
		waited = now.Sub(d.Due)
	}
	if waited >= putOffLimit {
		return store.Ack{Outcome: record.Dead, Cause: record.Unhandled}
	}
	return store.Ack{Outcome: record.PutOff, Delay: dispatch.Jitter(min(max(waited/2, minPutOff), maxPutOff))}
}
