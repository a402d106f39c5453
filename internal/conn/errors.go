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

var errSlotMoved = errors.New("the queue is moving to another node of the cluster")

// An Error is a failed call.
type Error struct {
	cause     error
	transient bool // the server is away or changing roles, so a repeat may succeed
	inDoubt   bool // the call may have taken effect
	// redirected is set if the server named another server, which the next attempt will go to.
	redirected bool
	// serverWell is set if a transient failure gives no reason to doubt the server or its other
	// connections.
	serverWell bool
	full       bool // the server takes no more connections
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

// Says reports whether err is a server's refusal with the given code. Redis 6.2
// puts a script's code in the middle of the text.
func Says(err error, code string) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && strings.Contains(string(reply), code)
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

// after merges the failure of the earlier attempts into e, and returns e.
func (e *Error) after(earlier *Error) *Error {
	if earlier == nil {
		return e
	}
	if errors.Is(e, context.DeadlineExceeded) || errors.Is(e, context.Canceled) || timedOut(e) && errors.Is(earlier, ErrNotReplicated) {
		// The earlier failure says more than that the context has ended.
		e.cause, e.transient = earlier.cause, true
	}
	e.inDoubt = e.inDoubt || earlier.inDoubt
	return e
}

func (e *Error) givenUp(ctx context.Context) *Error {
	why := context.DeadlineExceeded
	if errors.Is(ctx.Err(), context.Canceled) {
		why = context.Canceled
	}
	e.cause = fmt.Errorf("%w: %w", why, e.cause)
	return e
}

const tooManyClients = "max number of clients"

const derivedKeysRemedy = "dueq's scripts use keys that they do not declare: allow that, as with Dragonfly's " +
	"--default_lua_flags=allow-undeclared-keys or Alibaba's script_check_enable=0"

// refusals are the server's answers that have a remedy or are transient.
var refusals = []struct {
	code      string
	transient bool
	remedy    string
}{
	{"OOM ", false, "Redis is full: raise maxmemory or let the backlog drain"},
	{"NOAUTH", false, "put the password in the URL: redis://:password@host"},
	{"WRONGPASS", false, "check the user and password in the URL, the password file or Credentials"},
	{"without any password configured", false, "take the password out of the URL"},
	{"DB index is out of range", false, "name a lower database number in the URL"},
	{"NOPERM", false, "give the Redis user access to the namespace's keys and channels"},
	{"READONLY", true, "the server is a replica; use the primary"},
	{"UNBLOCKED", true, "the server is changing roles"},
	{"LOADING", true, "wait for the server to start"},
	{"BUSY ", true, "wait for the server's script to end"},
	{"MASTERDOWN", true, "the server is a replica; use the primary"},
	{"NOREPLICAS", true, "bring a replica back"},
	{"CLUSTERDOWN", true, "wait for the cluster's failover"},
	{"ASK ", true, "wait for the slot to migrate"},
	{"TRYAGAIN", true, "wait for the slot to migrate"},
	{"MOVED ", false, "this is a cluster: use redis+cluster:// in the URL"},
	{"cluster support disabled", false, "this is no cluster: use redis:// in the URL"},
	{tooManyClients, true, "raise maxclients, or run fewer clients"},
	{"undeclared key", false, derivedKeysRemedy},
	{"bad lua script for redis cluster", false, derivedKeysRemedy},
	{"not allowed from script", false, "use a server whose scripts may call TIME and PUBLISH"},
}

func explain(addr string, err error) *Error {
	if _, explained := errors.AsType[*remedyError](err); explained {
		return &Error{cause: err}
	}
	for _, r := range refusals {
		if Says(err, r.code) {
			return &Error{
				cause: withRemedy(fmt.Errorf("the Redis at %s answers: %w", addr, err), r.remedy), transient: r.transient,
				serverWell: r.code == "ASK " || r.code == "TRYAGAIN", full: r.code == tooManyClients,
			}
		}
	}
	return &Error{cause: err}
}

// hungUp reports whether the other side closed the connection.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

func unreachable(addr string, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok { // from the dial, or from the call that asked where to go
		return &Error{cause: e.cause, transient: e.transient, serverWell: e.serverWell, full: e.full}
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
