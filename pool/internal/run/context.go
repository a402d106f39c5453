package run

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
)

// A runContext is a handler's context. It sets its timer only on the first call of Done or Err,
// which keeps the timer's cost out of the feeder's loop.
type runContext struct {
	parent   context.Context
	deadline time.Time
	run      *Run

	start    sync.Once
	timed    context.Context
	stop     context.CancelCauseFunc
	started  atomic.Bool
	released atomic.Bool
}

func (c *runContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *runContext) Done() <-chan struct{}       { return c.inner().Done() }
func (c *runContext) Err() error                  { return c.inner().Err() }

func (c *runContext) Value(key any) any {
	if key == (dispatch.StepsKey{}) {
		return c.run.steps()
	}
	if key == (dispatch.OwnJobKey{}) {
		return dispatch.OwnJob(c.run.isRunning)
	}
	if c.started.Load() {
		return c.timed.Value(key)
	}
	return c.parent.Value(key)
}

func (c *runContext) inner() context.Context {
	c.start.Do(func() {
		cancellable, cancel := context.WithCancelCause(context.WithoutCancel(c.parent))
		var stopTimer context.CancelFunc
		c.timed, stopTimer = context.WithDeadline(cancellable, c.deadline)
		c.stop = func(cause error) {
			cancel(cause)
			stopTimer()
		}
		c.started.Store(true)
		if c.released.Load() {
			c.stop(nil)
		}
	})
	return c.timed
}

// cancel ends the context of a handler that is running.
func (c *runContext) cancel(cause error) {
	c.inner()
	c.stop(cause)
}

// release ends the context of a handler that has returned.
func (c *runContext) release() {
	c.released.Store(true)
	if c.started.Load() {
		c.stop(nil)
	}
}
