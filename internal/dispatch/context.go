package dispatch

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/record"
)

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
