package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
)

// A script is a [lua.Script]. It is an interface so that the model test can wrap the fast paths.
type script[Args, Reply any] interface {
	Run(c *conn.Conn, key string, args *Args) (Reply, error)
	RunEach(c *conn.Conn, keys []string, args *Args) ([]*Reply, error)
}

func load[Args, Reply any](name string) script[Args, Reply] {
	return lua.Load[Args, Reply](source, name)
}

// A fastScript is a script in two forms: alone, and with its fast path before it.
type fastScript[Args, Reply any] struct{ general, fast script[Args, Reply] }

func loadFast[Args, Reply any](name, fastPath string) fastScript[Args, Reply] {
	return fastScript[Args, Reply]{general: load[Args, Reply](name), fast: lua.Load[Args, Reply](source, "fast/"+fastPath, name)}
}

// choose returns the fast form if the arguments fit the fast path, and otherwise the general form.
func (s fastScript[Args, Reply]) choose(fitsFastPath bool) script[Args, Reply] {
	if fitsFastPath {
		return s.fast
	}
	return s.general
}

// try runs a script once. Every move and exchange comes through here, so it avoids runScript, which
// allocates a closure.
func try[Args, Reply any](ctx context.Context, q *Queue, s script[Args, Reply], args *Args) (reply Reply, err error) {
	err = q.store.conn.Try(ctx, q.void, func(c *conn.Conn) (err error) {
		reply, err = s.Run(c, q.void, args)
		return err
	})
	return reply, q.afterError(ctx, err)
}

// retry runs a script, and runs it again after transient failures until ctx ends. The script must
// be safe to repeat with the same arguments.
func retry[Args, Reply any](ctx context.Context, q *Queue, s script[Args, Reply], args *Args) (Reply, error) {
	reply, err := runScript(ctx, q.store.conn.Do, q.void, s, args)
	return reply, q.afterError(ctx, err)
}

// runScript runs a script for any key, and leaves its error as it is.
func runScript[Args, Reply any](ctx context.Context, send sender, key string, s script[Args, Reply], args *Args) (Reply, error) {
	return resultOf(ctx, send, key, func(c *conn.Conn) (Reply, error) { return s.Run(c, key, args) })
}

// A callID identifies a client's change, so that the script recognizes a repeat: see calls.lua. It
// is a random id, followed by the number of ms for which Redis keeps the reply.
type callID string

const (
	callKey    = "call:" // + a callID: the call's reply as JSON, which expires
	callIDSize = 16
	// longestCall is the longest time for which a change is repeated.
	longestCall = 10 * time.Minute
)

func (q *Queue) newCall(ctx context.Context) callID {
	id := record.NewKey()
	if named := namedCallOf(ctx); named != nil {
		id = digest(named.stamp, "call", strconv.FormatInt(named.calls.Add(1), 10))
	}
	return callID(id[:callIDSize] + strconv.FormatInt(q.repeatsFor(ctx).Milliseconds(), 10))
}

// repeatsFor returns for how long a repeat of a change that begins now can reach Redis.
func (q *Queue) repeatsFor(ctx context.Context) time.Duration {
	if namedCallOf(ctx) != nil {
		return keepNamedCall
	}
	const margin = 2 * time.Second // for an attempt that is still on its way at the deadline
	return min(max(time.Until(wait.Deadline(ctx, q.store.Timeout)), 0), longestCall) + margin
}

// change is like retry, for a client's change: it also waits for the replicas to confirm it.
func change[Args, Reply any](ctx context.Context, q *Queue, s script[Args, Reply], args *Args) (Reply, error) {
	return repeatChange(ctx, q, func(c *conn.Conn) (Reply, error) { return confirm(c, q, s, args) })
}

func (q *Queue) hasAbandonedCall() bool {
	return q.schedules.abandoned.Load()+q.cancels.abandoned.Load() > 0
}

// repeatChange makes attempts at a change until one succeeds, fails for good, or time runs out.
func repeatChange[T any](ctx context.Context, q *Queue, attempt func(*conn.Conn) (T, error)) (result T, err error) {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) > longestCall {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, longestCall)
		defer cancel()
	}
	// A caller that has given up on a shared call may be back to repeat it, or to cancel its job. That
	// change must not overtake the call.
	if q.hasAbandonedCall() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, wait.Deadline(ctx, q.store.Timeout))
		defer cancel()
		for q.hasAbandonedCall() && ctx.Err() == nil {
			wait.Sleep(ctx, time.Millisecond, nil)
		}
	}
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) (err error) {
		result, err = attempt(c)
		return err
	})
	return result, q.afterError(ctx, err)
}

// confirm runs a script once, and waits for the replicas. If only the wait fails, it returns the
// script's reply with the error.
func confirm[Args, Reply any](c *conn.Conn, q *Queue, s script[Args, Reply], args *Args) (reply Reply, err error) {
	err = c.Confirm(func() (err error) {
		reply, err = s.Run(c, q.void, args)
		return err
	})
	return reply, err
}

// A rewordedError has its own text in place of its cause's.
type rewordedError struct {
	text  string
	cause error
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.cause }

// inSeveralCalls is for a script that stops when it has read enough. It calls send with the
// remaining items until each has a result. If a call after the first fails, the outcome as a whole
// is unknown.
func inSeveralCalls[Item, Result any](items []Item, send func([]Item) ([]Result, error)) ([]Result, error) {
	results, err := send(items)
	for err == nil && len(results) < len(items) {
		var more []Result
		if more, err = send(items[len(results):]); err != nil {
			err = unansweredError{err}
		}
		results = append(results, more...)
	}
	return results, err
}

// notSentError says that a change was certainly not made, and unansweredError that it may have
// been. Both override what the wrapped error says about its own call.
type (
	notSentError    struct{ error }
	unansweredError struct{ error }
)

func (e notSentError) Unwrap() error    { return e.error }
func (e unansweredError) Unwrap() error { return e.error }

// NotSent marks the error, which may be nil, of a read that comes before a change.
func NotSent(err error) error {
	if err == nil {
		return nil
	}
	return notSentError{err}
}

// ChangeError wraps one of these two errors around every failed change.
var (
	ErrNotStored      = errors.New("not stored")
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// ChangeError wraps the error of a failed change, to say whether the change may have been made.
func ChangeError(err error) error {
	if InDoubt(err) {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return fmt.Errorf("%w: %w", ErrNotStored, err)
}

// InDoubt reports whether the change that returned err may have been made.
func InDoubt(err error) bool {
	if _, ok := errors.AsType[notSentError](err); ok {
		return false
	}
	_, ok := errors.AsType[unansweredError](err)
	_, halfDone := errors.AsType[lua.ScriptError](err)
	return ok || halfDone || conn.InDoubt(err)
}
