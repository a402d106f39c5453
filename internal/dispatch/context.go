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

// StepsKey is the context key for a run's steps. A batch's context has no steps.
type StepsKey struct{}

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
