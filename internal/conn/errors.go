package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/gomodule/redigo/redis"
)

// ErrClosed is the cause of every failure after Close.
var ErrClosed = errors.New("the client is closed")

// errSlotMoved means that the server has named another server, which the next attempt will go to.
var errSlotMoved = errors.New("the queue is moving to another node of the cluster")

// An Error is a failed call.
type Error struct {
	cause     error
	transient bool // the server is away or changing roles, so a repeat may succeed
	inDoubt   bool // the call may have taken effect
	// serverHealthy is set if a transient failure gives no reason to doubt the server or its other
	// connections.
	serverHealthy bool
	full          bool // the server takes no more connections
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// InDoubt reports whether the call that returned err may have taken effect.
func InDoubt(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.inDoubt
}

// Unavailable reports whether err means that Redis is away or changing roles.
func Unavailable(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.transient
}

// A remedyError is a failure and what to do about it.
type remedyError struct {
	cause  error
	remedy string
}

func withRemedy(cause error, remedy string) error { return &remedyError{cause, remedy} }

func (e *remedyError) Error() string  { return e.cause.Error() + e.suffix() }
func (e *remedyError) Unwrap() error  { return e.cause }
func (e *remedyError) suffix() string { return " (" + e.remedy + ")" }

// Remedy returns the remedy that err carries, or "", and err's text without it.
func Remedy(err error) (problem, remedy string) {
	e, ok := errors.AsType[*remedyError](err)
	if !ok {
		return err.Error(), ""
	}
	return strings.TrimSuffix(err.Error(), e.suffix()), e.remedy
}

// merge adds the failure of the earlier attempts, which may be nil, to e, and returns e.
func (e *Error) merge(earlier *Error) *Error {
	if earlier == nil {
		return e
	}
	contextEnded := errors.Is(e, context.DeadlineExceeded) || errors.Is(e, context.Canceled)
	if contextEnded || timedOut(e) && errors.Is(earlier, ErrNotReplicated) {
		// The earlier failure is the more useful one to report.
		e.cause, e.transient = earlier.cause, true
	}
	e.inDoubt = e.inDoubt || earlier.inDoubt
	return e
}

// givenUp adds to e why there will be no further attempt, and returns e.
func (e *Error) givenUp(ctx context.Context) *Error {
	why := context.DeadlineExceeded
	if errors.Is(ctx.Err(), context.Canceled) {
		why = context.Canceled
	}
	e.cause = fmt.Errorf("%w: %w", why, e.cause)
	return e
}

// hungUp reports whether the other side closed the connection.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// unreachable describes a failure to find the server at addr, to connect to it, or to hear from it.
func unreachable(addr string, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok { // from the dial, or from the topology's look-up
		return &Error{cause: e.cause, transient: e.transient, serverHealthy: e.serverHealthy, full: e.full}
	}
	if refused(err) {
		return explain(addr, err)
	}
	if explained := explainTLS(addr, err); explained != nil {
		return &Error{cause: explained}
	}
	return &Error{
		cause:     withRemedy(fmt.Errorf("cannot reach Redis at %s: %w", addr, err), "check that it runs and that the URL is right"),
		transient: true,
	}
}

// withoutSecret keeps the password out of an error. A server that does not know AUTH quotes the
// command's arguments in its reply.
func withoutSecret(err error, password string) error {
	if password != "" && Says(err, "unknown command") {
		return redis.Error("ERR the server does not take a password")
	}
	return err
}
