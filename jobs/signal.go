package jobs

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/store"
)

// A Signal is a named event with a value of type T, which a handler can wait for. The value is stored as a [Kind]'s arguments are.
type Signal[T any] struct {
	name string
	err  error
}

// DefineSignal returns a signal. Like [Define] it registers nothing, and a bad name is reported when it is used.
func DefineSignal[T any](name string) Signal[T] {
	return Signal[T]{name: name, err: checkArgs(reflect.TypeFor[T]())}
}

// Wait returns the signal's value once that has been sent to the job, also if it came before the wait.
// If timeout has passed since the job first came here, came is false. Either answer is saved as a [Step]'s is.
//
// While there is neither, Wait parks the job as [Sleep] does, and returns an error for the handler to return.
func (s Signal[T]) Wait(ctx context.Context, timeout time.Duration) (value T, came bool, err error) {
	run, err := steps.From(ctx)
	if err = cmp.Or(s.err, err); err != nil {
		return value, false, err
	}
	payload, came, err := run.Wait(ctx, s.name, timeout)
	if came {
		value, err = decodeSaved[T](s.name, payload)
	}
	return value, came && err == nil, err
}

// A SignalResult is what became of a signal.
type SignalResult string

// SignalResults.
const (
	SignalKept      SignalResult = "kept"      // the job has it, and goes on if it was waiting for it
	SignalNoJob     SignalResult = "no_job"    // the key has no job, or a dead one
	SignalDuplicate SignalResult = "duplicate" // the job has one of that name, which wins
	SignalTooLate   SignalResult = "too_late"  // the job's wait has timed out
	SignalDeferred  SignalResult = "deferred"  // it is a row of an outbox
)

// Send gives the signal to a job that is scheduled, ready or processing. It stays with that job, and never reaches the key's next.
func (s Signal[T]) Send(ctx context.Context, c *Client, job Ref, value T) (SignalResult, error) {
	q, err := c.locate(job)
	var payload []byte
	if err = cmp.Or(s.err, err); err == nil {
		payload, err = encode(value)
	}
	if err == nil {
		payload, err = q.Codec().Encode(payload)
	}
	if err = cmp.Or(err, store.CheckSignal(c.store().Limits, s.name, payload)); err != nil {
		return "", changeError(err)
	}
	if c.outbox() != nil {
		change := store.Change{Op: store.OpSignal, Queue: q.Name, Job: store.Job{ID: job.id(), Record: record.Record{Payload: payload}}, Signal: s.name}
		if err := c.deferChanges(ctx, change); err != nil {
			return "", err
		}
		return SignalDeferred, nil
	}
	status, err := q.Signal(ctx, job.id(), s.name, payload)
	if err != nil {
		return "", changeError(err)
	}
	return SignalResult(status), nil
}
