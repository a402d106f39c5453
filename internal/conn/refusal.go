package conn

import "slices"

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

// RefusalOf returns the refusal in err. Redis gives its errors only as text, so RefusalOf matches
// the text.
func RefusalOf(err error) Refusal {
	switch {
	case Says(err, "NOPERM") && Says(err, "to run the"):
		return CommandDenied
	case Says(err, "NOPERM"):
		return AccessDenied
	case Says(err, "unknown command"):
		return UnknownCommand
	case Says(err, "OOM "):
		return OutOfMemory
	case Says(err, "READONLY"):
		return ReadOnly
	case Says(err, "MISCONF"):
		return DiskFailed
	case Says(err, "NOREPLICAS"):
		return TooFewReplicas
	case Says(err, "CLUSTERDOWN"):
		return ClusterDown
	case Says(err, "MOVED "):
		return Moved
	default:
		return NoRefusal
	}
}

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
