package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/lua"
)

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

// choose returns the form for arguments that are, or are not, what the fast path expects.
func (s fastScript[Args, Reply]) choose(usual bool) script[Args, Reply] {
	if usual {
		return s.fast
	}
	return s.general
}

// try runs a script once.
func try[Args, Reply any](ctx context.Context, q *Queue, s script[Args, Reply], args *Args) (reply Reply, err error) {
	err = q.store.conn.Try(ctx, q.void, func(c *conn.Conn) (err error) {
		reply, err = s.Run(c, q.void, args)
		return err
	})
	return reply, q.afterError(ctx, err)
}

// retry runs a script, and runs it again after transient failures until ctx ends. The script must
// be safe to repeat with the same arguments.
func retry[Args, Reply any](ctx context.Context, q *Queue, s script[Args, Reply], args *Args) (reply Reply, err error) {
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) (err error) {
		reply, err = s.Run(c, q.void, args)
		return err
	})
	return reply, q.afterError(ctx, err)
}

// change is like retry, for a client's change: it also waits for the replicas to confirm the
// change. If there is a repeat function, it adjusts args after a try that may have taken effect.
func change[Args, Reply any](ctx context.Context, q *Queue, s script[Args, Reply], args *Args, repeat func()) (reply Reply, err error) {
	inDoubt := false
	err = q.store.conn.Do(ctx, q.void, func(c *conn.Conn) (err error) {
		if inDoubt && repeat != nil {
			repeat()
		}
		reply, err = s.Run(c, q.void, args)
		if err == nil {
			err = q.store.awaitReplicas(c)
		}
		inDoubt = c.Sent()
		return err
	})
	return reply, q.afterError(ctx, err)
}

// A rewordedError has its own text in place of its cause's.
type rewordedError struct {
	text  string
	cause error
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.cause }

// inParts is for a script that stops when it has read enough. It calls send with what is left of
// items until each has a result. After the first part, an error leaves the outcome of the whole
// call unknown.
func inParts[Item, Result any](items []Item, send func([]Item) ([]Result, error)) ([]Result, error) {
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

// Every failed change is one of these two.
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

// ErrNotReplicated is the error for a change that the primary has made, and too few replicas have
// confirmed.
var ErrNotReplicated = errors.New("not replicated")

// touch reports whether a client's script must write even when it changes nothing. WAIT covers only
// what its own connection wrote, and the reply to a duplicate or a repeated call promises that an
// earlier write is stored.
func (s *Store) touch() bool { return s.Replicas > 0 }

// awaitReplicas waits until the replicas have what c has written.
func (s *Store) awaitReplicas(c *conn.Conn) error {
	if s.Replicas == 0 {
		return nil
	}
	n, allowed, err := c.AwaitReplicas(s.Replicas, s.ReplicaTimeout)
	if errors.Is(err, conn.ErrWaitRefused) {
		return fmt.Errorf("%w: the primary has the change, but %w", ErrNotReplicated, err)
	}
	if err == nil && n < s.Replicas {
		return fmt.Errorf("%w: the primary has the change, but %d of %d replicas confirmed it within %d ms, so a failover may lose it (check the replicas, then repeat the call)",
			ErrNotReplicated, n, s.Replicas, allowed.Milliseconds())
	}
	return err
}
