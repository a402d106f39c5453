package dispatch

import "time"

// An Action is what a handler asks for its job.
type Action int

// Actions.
const (
	RetryAfter Action = iota + 1
	Snooze
	Again
	Permanent
	Undecodable
	Park
	// Release says that the handler could not begin the job, or was stopped. The job goes back
	// with no attempt used.
	Release
)

// A Verdict is the error through which a handler asks for an Action.
type Verdict struct { //nolint:errname // most verdicts are not failures
	Action  Action
	Delay   time.Duration
	At      time.Time // takes the place of Delay, unless it is zero
	Payload []byte    // for Again
	Err     error
}

func (v *Verdict) Error() string {
	switch {
	case v.Err != nil:
		return v.Err.Error()
	case v.Action == Snooze && !v.At.IsZero():
		return "snoozed until " + v.At.Format(time.RFC3339)
	case v.Action == Again && !v.At.IsZero():
		return "again at " + v.At.Format(time.RFC3339)
	case v.Action == Snooze:
		return "snoozed for " + v.Delay.String()
	case v.Action == Park:
		return "the job is parked: return this error from the handler"
	case v.Action == Again:
		return "again in " + v.Delay.String()
	default:
		return "the handler failed without giving a reason"
	}
}

func (v *Verdict) Unwrap() error { return v.Err }
