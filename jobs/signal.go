package jobs

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/store"
)

// A Signal is a named event with a value of type T, which a handler can wait for. The value is
// stored as a [Kind]'s arguments are.
type Signal[T any] struct {
	name string
	err  error
}

// DefineSignal returns a signal. Like [Define] it registers nothing, and a bad name is reported
// when it is used.
func DefineSignal[T any](name string) Signal[T] {
	return Signal[T]{name: name, err: checkArgs(reflect.TypeFor[T]())}
}

// Name returns the signal's name.
func (s Signal[T]) Name() string { return s.name }

// signalName is the method that WaitAny requires. Name would not do, since a Kind has it too.
func (s Signal[T]) signalName() string { return s.name }

// Wait waits for the signal to be sent to the running job, and returns its value. A signal sent
// before the wait counts too. If timeout has passed since the job first reached this call, came is
// false. Either result is saved, as the value of a [Step] is.
//
// Until the signal arrives or the timeout passes, Wait parks the job as [Sleep] does, and returns
// an error that the handler must return.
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

// WaitAny waits for the first of up to 16 signals, and returns its name, or "" if timeout has passed
// since the job first reached this call. Signals that came before the wait count too. The signal's
// own [Signal.Wait] then returns its value at once.
//
// The answer is saved under name, as the value of a [Step] is. To wait for the same signals again
// later, use another name. Until there is an answer, WaitAny parks the job as [Sleep] does, and
// returns an error that the handler must return.
func WaitAny(ctx context.Context, name string, timeout time.Duration, signals ...interface{ signalName() string }) (came string, err error) {
	run, err := steps.From(ctx)
	if err != nil {
		return "", err
	}
	names := make([]string, len(signals))
	for i, s := range signals {
		names[i] = s.signalName()
	}
	return run.WaitAny(ctx, name, timeout, names)
}

// A SignalResult is what became of a signal.
type SignalResult string

// SignalResults.
const (
	SignalKept      SignalResult = "kept"      // stored with the job, which resumes if it was waiting for it
	SignalNoJob     SignalResult = "no_job"    // the key has no job
	SignalDuplicate SignalResult = "duplicate" // the job already has a signal of that name, and keeps it
	SignalTooLate   SignalResult = "too_late"  // the job's wait has timed out
	SignalDeferred  SignalResult = "deferred"  // written to an outbox, and sent if the transaction commits
)

// Send sends the signal to a job in any state. A dead job sees the signal when it is retried. The
// signal stays with that job, and never reaches a later job with the same key.
func (s Signal[T]) Send(ctx context.Context, c Scheduler, job Ref, value T) (SignalResult, error) {
	plain, err := encode(value)
	if err = cmp.Or(s.err, err); err != nil {
		return "", changeError(err)
	}
	return c.signal(ctx, job, s.name, plain)
}

func (c *Client) signal(ctx context.Context, job Ref, name string, plain []byte) (SignalResult, error) {
	q, payload, err := c.prepareSignal(job, name, plain)
	if err == nil {
		err = c.storeNames(ctx, job)
	}
	if err != nil {
		return "", changeError(err)
	}
	status, err := q.Signal(ctx, job.id(), name, payload)
	if status == store.SignalNoJob {
		err = q.CheckMisnamed(ctx, job.id())
	}
	if err != nil {
		return "", changeError(err)
	}
	return SignalResult(status), nil
}

// prepareSignal validates a signal, and returns the job's queue and the encoded value.
func (c *Client) prepareSignal(job Ref, name string, plain []byte) (*store.Queue, []byte, error) {
	q, err := c.locate(job)
	if err != nil {
		return nil, nil, err
	}
	payload, err := c.store.Codec.Encode(plain)
	return q, payload, cmp.Or(err, store.CheckSignal(c.store.Limits, name, payload))
}
