package jobs

import (
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
)

// RetryAfter is what a handler returns to fail the attempt with err and set the
// delay before the next, in place of the backoff.
func RetryAfter(d time.Duration, err error) error {
	return &dispatch.Verdict{Action: dispatch.RetryAfter, Delay: d, Err: err}
}

// Snooze is what a handler returns to run the job again after d, with no
// attempt used. It is no failure: an error joined to it is not kept.
func Snooze(d time.Duration) error {
	return &dispatch.Verdict{Action: dispatch.Snooze, Delay: d}
}

// Permanent is what a handler returns to make the job dead at once, with err as the reason.
func Permanent(err error) error {
	return &dispatch.Verdict{Action: dispatch.Permanent, Err: err}
}

// Again is what j's handler returns to make j done and in the same atomic step
// schedule its successor after d: the same key, headers, urgency, group, order, tags,
// [UniqueFor] and limit of attempts, new arguments, all its attempts and no deadline. So one
// cancel ends a chain of reminders at any step; if j is cancelled or replaced while it runs,
// there is no successor. In a group, the successor joins the line anew when it falls due.
func (j *Job[T]) Again(d time.Duration, args T) error {
	payload, err := encode(args)
	if err != nil {
		return Permanent(err)
	}
	return &dispatch.Verdict{Action: dispatch.Again, Delay: d, Payload: payload}
}

// OutcomeOf says what a handler's result asks for, to middleware or a test:
// EventDone, EventSnoozed, EventParked, EventAgain, EventPutOff, or for any failure EventFailed.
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
