package dispatch

import (
	"context"
	"fmt"
)

// Why a handler's context has ended, other than by its timeout.
var (
	ErrInterrupted = fmt.Errorf("the job was cancelled, and its handler interrupted: %w", context.Canceled)
	ErrLeaseLost   = fmt.Errorf("the worker has lost the job to another: %w", context.Canceled)
	ErrStopped     = fmt.Errorf("the worker stops, and can wait no longer: %w", context.Canceled)
)

// StepsKey is where a handler's context has its run's steps. That of a batch has none.
type StepsKey struct{}

type stoppingKey struct{}

// WithStopping returns a context for the handlers of a pool that is asked to stop when stopping is closed.
func WithStopping(ctx context.Context, stopping <-chan struct{}) context.Context {
	return context.WithValue(ctx, stoppingKey{}, stopping)
}

// Stopping undoes WithStopping, or returns nil.
func Stopping(ctx context.Context) <-chan struct{} {
	stopping, _ := ctx.Value(stoppingKey{}).(<-chan struct{})
	return stopping
}
