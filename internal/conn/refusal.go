package conn

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"
)

// A Refusal is why a server refused a command.
type Refusal int

// The refusals that callers tell apart.
const (
	NoRefusal      Refusal = iota // no error, or none of these
	CommandDenied                 // the user may not run the command
	AccessDenied                  // the user may not use the key or channel
	UnknownCommand                // the server lacks the command, or has renamed it
	OutOfMemory
	ReadOnly
	DiskFailed
	TooFewReplicas
	ClusterDown
	Moved
)

const tooManyClients = "max number of clients"

const derivedKeysRemedy = "dueq's scripts use keys that they do not declare: allow that, as with Dragonfly's " +
	"--default_lua_flags=allow-undeclared-keys or Alibaba's script_check_enable=0"

// refusals are the error replies that dueq knows. Redis gives its errors only as text, so each is
// recognized by a code in that text.
var refusals = []struct {
	code      string
	kind      Refusal
	transient bool
	remedy    string
}{
	{"NOPERM", AccessDenied, false, "give the Redis user access to the namespace's keys and channels"},
	{"unknown command", UnknownCommand, false, ""},
	{"OOM ", OutOfMemory, false, "Redis is full: raise maxmemory or let the backlog drain"},
	{"NOAUTH", NoRefusal, false, "put the password in the URL: redis://:password@host"},
	{"WRONGPASS", NoRefusal, false, "check the user and password in the URL, the password file or Credentials"},
	{"without any password configured", NoRefusal, false, "take the password out of the URL"},
	{"DB index is out of range", NoRefusal, false, "name a lower database number in the URL"},
	{"READONLY", ReadOnly, true, "the server is a replica; use the primary"},
	{"MISCONF", DiskFailed, false, ""},
	{"UNBLOCKED", NoRefusal, true, "the server is changing roles"},
	{"LOADING", NoRefusal, true, "wait for the server to start"},
	{"BUSY ", NoRefusal, true, "wait for the server's script to end"},
	{"MASTERDOWN", NoRefusal, true, "the server is a replica; use the primary"},
	{"NOREPLICAS", TooFewReplicas, true, "bring a replica back"},
	{"CLUSTERDOWN", ClusterDown, true, "wait for the cluster's failover"},
	{"ASK ", NoRefusal, true, "wait for the slot to migrate"},
	{"TRYAGAIN", NoRefusal, true, "wait for the slot to migrate"},
	{"MOVED ", Moved, false, "this is a cluster: use redis+cluster:// in the URL"},
	{"cluster support disabled", NoRefusal, false, "this is no cluster: use redis:// in the URL"},
	{tooManyClients, NoRefusal, true, "raise maxclients, or run fewer clients"},
	{"undeclared key", NoRefusal, false, derivedKeysRemedy},
	{"bad lua script for redis cluster", NoRefusal, false, derivedKeysRemedy},
	{"not allowed from script", NoRefusal, false, "use a server whose scripts may call TIME and PUBLISH"},
}

// refused reports whether err is an error reply from the server.
func refused(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// Says reports whether err is a server's refusal with the given code. Redis 6.2
// puts a script's code in the middle of the text.
func Says(err error, code string) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && strings.Contains(string(reply), code)
}

// servesNoKeys reports whether err comes from a server that refuses every key for now. Such a server
// still answers commands without a key, such as TIME.
func servesNoKeys(err error) bool {
	return Says(err, "LOADING") || Says(err, "MASTERDOWN") || Says(err, "CLUSTERDOWN")
}

// explain adds the remedy to a known refusal by the server at addr, and marks a transient refusal.
func explain(addr string, err error) *Error {
	if _, explained := errors.AsType[*remedyError](err); explained {
		return &Error{cause: err}
	}
	for _, r := range refusals {
		if r.remedy != "" && Says(err, r.code) {
			return &Error{
				cause: withRemedy(fmt.Errorf("the Redis at %s answers: %w", addr, err), r.remedy), transient: r.transient,
				serverHealthy: r.code == "ASK " || r.code == "TRYAGAIN", full: r.code == tooManyClients,
			}
		}
	}
	return &Error{cause: err}
}

// RefusalOf returns the refusal in err.
func RefusalOf(err error) Refusal {
	if Says(err, "NOPERM") && Says(err, "to run the") {
		return CommandDenied
	}
	for _, r := range refusals {
		if r.kind != NoRefusal && Says(err, r.code) {
			return r.kind
		}
	}
	return NoRefusal
}

// refusedForGood reports whether err is an error reply that a repeat would get again.
func refusedForGood(err error) bool { return refused(err) && !explain("", err).transient }

func loginRefused(err error) bool { return Says(err, "NOAUTH") || Says(err, "WRONGPASS") }

// RefusesAllWrites reports whether err means that the server refuses every write just now. A script
// gets such an error at its first write.
func RefusesAllWrites(err error) bool {
	return slices.Contains([]Refusal{OutOfMemory, ReadOnly, DiskFailed, TooFewReplicas, ClusterDown}, RefusalOf(err))
}

// Denied reports whether the user lacks a permission.
func (r Refusal) Denied() bool { return r == CommandDenied || r == AccessDenied }

// Forbidden reports whether err means that the user may not run a command, or that it was renamed.
func Forbidden(err error) bool {
	r := RefusalOf(err)
	return r.Denied() || r == UnknownCommand
}
