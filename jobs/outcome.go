package jobs

import (
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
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
// cancelled or replaced while it runs, there is no successor. In a group, the successor joins the
// end of the line when it falls due.
func (j *Job[T]) Again(d time.Duration, args T) error {
	payload, err := encode(args)
	if err != nil {
		return Permanent(err)
	}
	return &dispatch.Verdict{Action: dispatch.Again, Delay: d, Payload: payload}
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
