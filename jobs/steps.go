package jobs

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/store"
)

// Step calls do, saves the value that do returns, and returns that value. When the handler runs
// again, after a wait, a retry or a crash, Step returns the saved value without calling do. An
// error is not saved. Each step of a job needs a name of its own, and T must be the same after it
// is encoded as JSON and decoded. A saved step resets the job's counts of attempts and crashes.
//
// A worker can die after do and before the save, so do must be safe to repeat, like a handler.
//
// The handler must return Step's error. A value that no longer decodes as T puts the job off, and a
// value that exceeds the limits (1,000 steps, sleeps and signals; 1 MiB) makes the job dead.
func Step[T any](ctx context.Context, name string, do func(context.Context) (T, error)) (value T, err error) {
	run, err := steps.From(ctx)
	if err = cmp.Or(err, checkArgs(reflect.TypeFor[T]())); err != nil {
		return value, err
	}
	saved, err := run.Step(ctx, name, func() ([]byte, error) {
		fresh, err := do(ctx)
		if err != nil {
			return nil, err
		}
		plain, err := encode(fresh)
		if err != nil {
			return nil, Permanent(fmt.Errorf("the step %q is done, but its value cannot be written: %w", name, err))
		}
		return plain, nil
	})
	if err != nil {
		return value, err
	}
	// Decode even a fresh value, so that every run sees the same value.
	return decodeSaved[T](name, saved)
}

func decodeSaved[T any](name string, saved []byte) (value T, err error) {
	if err := decode(saved, &value); err != nil {
		return value, &dispatch.Verdict{Action: dispatch.Undecodable, Err: fmt.Errorf("the saved %q: %w", name, err)}
	}
	return value, nil
}

// Sleep returns nil once d has passed since the job first reached this call. Until then it parks
// the job, and returns an error that the handler must return. A parked job occupies no worker and
// uses no attempt, and its handler runs again from the top. Each sleep needs a name of its own, as
// a [Step] does.
func Sleep(ctx context.Context, name string, d time.Duration) error {
	run, err := steps.From(ctx)
	if err != nil {
		return err
	}
	return run.Sleep(ctx, name, store.When{In: d})
}

// SleepUntil is [Sleep] with a time in place of a delay. Later runs use the time from the first run
// that reached this call, and ignore t.
func SleepUntil(ctx context.Context, name string, t time.Time) error {
	run, err := steps.From(ctx)
	if err = cmp.Or(err, checkTime(t)); err != nil {
		return err
	}
	return run.Sleep(ctx, name, store.When{At: t})
}

// Checkpoint makes the job's next run begin with args, whether that run comes after a retry, a stop
// or a crash. It is for long loops. If args have changed, it resets the counts of attempts and
// crashes as a [Step] does.
func (j *Job[T]) Checkpoint(ctx context.Context, args T) error {
	run, err := steps.From(ctx)
	if err != nil {
		return err
	}
	payload, err := encode(args)
	if err != nil {
		return err
	}
	return run.Checkpoint(ctx, payload)
}

// Progress reports how far a handler has got, for [Info.Progress]. It does not block: the pool
// sends the latest values with its next call to Redis, within 2.5 s. In a batch handler it does
// nothing.
func Progress(ctx context.Context, done, total int64) {
	if run, err := steps.From(ctx); err == nil {
		run.SetProgress(done, total)
	}
}

// Stopping returns a channel that is closed when the handler's pool is asked to stop. The
// handler's context ends only later. A long loop can save a checkpoint, and return Snooze(0).
func Stopping(ctx context.Context) <-chan struct{} { return dispatch.Stopping(ctx) }

// The errors that [context.Cause] returns for a handler's context. All three also match
// context.Canceled. After the handler's timeout, the cause is context.DeadlineExceeded instead.
var (
	// ErrInterrupted means that the job was cancelled with [Interrupt].
	ErrInterrupted = dispatch.ErrInterrupted
	// ErrLeaseLost means that the worker has lost the job to another worker.
	ErrLeaseLost = dispatch.ErrLeaseLost
	// ErrStopped means that the pool is stopping, and can wait no longer.
	ErrStopped = dispatch.ErrStopped
)
