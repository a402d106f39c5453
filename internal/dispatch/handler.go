package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// This file has what a pool passes to a handler in its context, and what the handler passes back.

// Why a handler's context has ended, other than by its timeout.
var (
	ErrInterrupted = fmt.Errorf("the job was cancelled, and its handler interrupted: %w", context.Canceled)
	ErrLeaseLost   = fmt.Errorf("the worker has lost the job to another: %w", context.Canceled)
	ErrStopped     = fmt.Errorf("the worker stops, and can wait no longer: %w", context.Canceled)
)

// StepsKey is the context key for a run's steps. A batch's context has no steps.
type StepsKey struct{}

// OwnJobKey is the context key for an OwnJob.
type OwnJobKey struct{}

// An OwnJob reports whether the handler that has the context is running the given job.
type OwnJob func(queue string, id record.ID) bool

// IsOwnJob reports whether ctx is that of a handler which is running the given job.
func IsOwnJob(ctx context.Context, queue string, id record.ID) bool {
	is, ok := ctx.Value(OwnJobKey{}).(OwnJob)
	return ok && is(queue, id)
}

type stoppingKey struct{}

// WithStopping returns a context for a pool's handlers that carries stopping, a channel that is
// closed when the pool is asked to stop.
func WithStopping(ctx context.Context, stopping <-chan struct{}) context.Context {
	return context.WithValue(ctx, stoppingKey{}, stopping)
}

// Stopping returns the channel that WithStopping put in ctx, or nil.
func Stopping(ctx context.Context) <-chan struct{} {
	stopping, _ := ctx.Value(stoppingKey{}).(<-chan struct{})
	return stopping
}

// An Action is what a handler asks for its job.
type Action int

// Actions.
const (
	RetryAfter Action = iota + 1
	Snooze
	Again
	Permanent
	// Undecodable says that the job's arguments or saved data could not be read or decoded. The job
	// is put off, with no attempt used.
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

// ErrGoexit is the error of a handler that neither returned nor panicked.
var ErrGoexit = errors.New("the handler ended its goroutine with runtime.Goexit")

// A PanicError is a handler's panic. The jobs of a batch share one PanicError, which is logged once.
type PanicError struct {
	Value  any
	Stack  []byte
	Logged atomic.Bool
}

func (p *PanicError) Error() string { return fmt.Sprintf("panic: %v", p.Value) }
