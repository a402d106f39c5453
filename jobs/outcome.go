package jobs

import (
	"cmp"
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/store"
)

// RetryAfter is what a handler returns to fail the attempt with err and set the delay before the
// next attempt, instead of the backoff.
func RetryAfter(d time.Duration, err error) error {
	return &dispatch.Verdict{Action: dispatch.RetryAfter, Delay: d, Err: err}
}

// Snooze is what a handler returns to run the job again after d, with no attempt used. A snooze is
// not a failure, so an error joined to it is not recorded.
func Snooze(d time.Duration) error {
	return &dispatch.Verdict{Action: dispatch.Snooze, Delay: d}
}

// SnoozeUntil is [Snooze] with a time in place of a delay.
func SnoozeUntil(t time.Time) error {
	return cmp.Or[error](checkTime(t), &dispatch.Verdict{Action: dispatch.Snooze, At: t})
}

// checkTime returns a permanent error if a handler gives a time that is zero or out of range.
func checkTime(t time.Time) error {
	err := store.When{At: t}.Check()
	if t.IsZero() {
		err = errZeroTime
	}
	if err != nil {
		return Permanent(err)
	}
	return nil
}

// Permanent is what a handler returns to make the job dead at once, with err as the reason.
func Permanent(err error) error {
	return &dispatch.Verdict{Action: dispatch.Permanent, Err: err}
}

// Again is what j's handler returns to make j done and, atomically, schedule a successor that is
// due after d with the new arguments. The successor keeps j's key, headers, urgency, group,
// [Ordered] setting, tags, [UniqueFor] and limit of attempts. It starts with no attempts used and
// no deadline.
//
// Since the key stays the same, one cancel ends a chain of reminders at any point. If j is
// cancelled or replaced while it runs, there is no successor. In a group, the successor goes behind
// the group's other due jobs when it falls due.
func (j *Job[T]) Again(d time.Duration, args T) error {
	return again(&dispatch.Verdict{Delay: d}, args)
}

// AgainAt is [Job.Again] with a time in place of a delay, so that a chain of jobs stays on schedule
// even if its runs are late. A time that has passed makes the successor due at once.
func (j *Job[T]) AgainAt(t time.Time, args T) error {
	return cmp.Or(checkTime(t), again(&dispatch.Verdict{At: t}, args))
}

func again[T any](v *dispatch.Verdict, args T) (err error) {
	if v.Payload, err = encode(args); err != nil {
		return Permanent(err)
	}
	v.Action = dispatch.Again
	return v
}

// OutcomeOf classifies what a handler returned, for use in middleware or a test. It returns
// EventDone, EventSnoozed, EventParked, EventAgain, EventPutOff, or EventFailed for any failure.
func OutcomeOf(err error) EventType {
	if err == nil {
		return EventDone
	}
	if v, ok := errors.AsType[*dispatch.Verdict](err); ok {
		switch v.Action {
		case dispatch.Snooze:
			return EventSnoozed
		case dispatch.Park:
			return EventParked
		case dispatch.Again:
			return EventAgain
		case dispatch.Undecodable:
			return EventPutOff
		default:
		}
	}
	return EventFailed
}
