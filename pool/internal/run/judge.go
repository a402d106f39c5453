package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/store"
)

// In a rolling deploy it is usual that a worker cannot handle a job. The job is then put off for
// half as long as it has waited so far, within these bounds.
const (
	minPutOff = 100 * time.Millisecond
	maxPutOff = 5 * time.Minute
)

// judge turns what a handler returned into the run's acknowledgement.
func (r *Run) judge(err error, start time.Time) {
	var effects steps.Effects
	if stepsRun := r.stepsRun.Load(); stepsRun != nil {
		effects = stepsRun.Effects()
	}
	ack, end := store.Ack{Outcome: record.Done}, r.clock.Now()
	switch {
	case effects.Parked != nil: // the job is parked, whatever the handler returned
		ack = parkedAck(effects.Parked)
	case err != nil && effects.SavedStep: // a saved step resets the count of attempts
		ack, r.Err = r.ackForError(err, 0, end)
	case err != nil:
		ack, r.Err = r.ackForError(err, r.Job.Attempts, end)
	}
	ack.SavedStep = effects.SavedStep
	if effects.HasResult {
		ack.Result, ack.KeepResult = effects.Result, cmp.Or(r.route.Policy.KeepResult, store.KeepResult)
	}
	if r.Err != nil {
		ack.Error = fmt.Sprint(r.Err) // unlike Err.Error(), Sprint survives an Error method that panics
	}
	ack.Of, ack.Start, ack.End = r.Job, start, end
	r.Ack = ack
}

func parkedAck(at *record.Step) store.Ack {
	ack := store.Ack{Outcome: record.Parked, Until: at.Until}
	switch at.Type {
	case record.StepWait:
		ack.WaitsFor = at.Name
	case record.StepWaitAny:
		ack.WaitsFor = string(at.Value)
	default:
	}
	return ack
}

// ackForError turns a handler's error into an acknowledgement and the error to report. attempts is the
// number of failed attempts before this run.
func (r *Run) ackForError(err error, attempts int, now time.Time) (store.Ack, error) {
	v, ok := errors.AsType[*dispatch.Verdict](err)
	if !ok {
		v = &dispatch.Verdict{}
	}
	switch v.Action {
	case dispatch.Snooze:
		return store.Ack{Outcome: record.Snoozed, Delay: v.Delay, Until: v.At}, nil
	case dispatch.Again:
		if err := r.env.Store.Limits.CheckPayload(v.Payload); err != nil {
			return store.Ack{Outcome: record.Dead, Cause: record.Permanent}, fmt.Errorf("the successor: %w", err)
		}
		return store.Ack{Outcome: record.Again, Delay: v.Delay, Until: v.At, Payload: v.Payload}, nil
	case dispatch.Permanent:
		return store.Ack{Outcome: record.Dead, Cause: record.Permanent}, err
	case dispatch.Undecodable:
		return putOffAck(r.Job, now), err
	case dispatch.Release:
		return store.Ack{Outcome: record.Released}, nil
	case dispatch.RetryAfter:
		return r.failedAck(attempts, v.Delay), err
	}
	if errors.Is(r.ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %s: %w", r.Timeout(), err)
	} else if r.stopped.Load() {
		return store.Ack{Outcome: record.Released}, nil
	}
	return r.failedAck(attempts, r.route.Policy.Backoff(attempts+1)), err
}

func (r *Run) failedAck(attempts int, delay time.Duration) store.Ack {
	if attempts+1 >= r.maxAttempts() {
		return store.Ack{Outcome: record.Dead, Cause: record.Exhausted}
	}
	return store.Ack{Outcome: record.Failed, Delay: delay}
}

// Refuse returns a finished run for a job that has no handler, or whose record cannot be read.
func Refuse(d *store.Delivery, now time.Time) *Run {
	ack, err := putOffAck(d, now), d.Err
	switch {
	case errors.Is(err, record.ErrUnreadable):
		ack = store.Ack{Outcome: record.Dead, Cause: record.Unreadable}
	case err == nil:
		err = fmt.Errorf("no handler for the kind %q: register one, or start a worker that has one", d.Kind)
	}
	ack.Of, ack.End, ack.Error = d, now, err.Error()
	return &Run{Job: d, Ack: ack, Err: err}
}

func putOffAck(d *store.Delivery, now time.Time) store.Ack {
	var waited time.Duration
	if d.Cause == record.Waiting {
		waited = now.Sub(d.Due)
	}
	return store.Ack{Outcome: record.PutOff, Delay: dispatch.Jitter(min(max(waited/2, minPutOff), maxPutOff))}
}
