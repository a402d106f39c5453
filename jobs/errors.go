package jobs

import (
	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// Errors, to be tested with errors.Is. The error of every failed change matches either ErrNotStored
// or ErrOutcomeUnknown.
var (
	// ErrInvalid means that the input was refused, and would be refused again. If the call was a
	// change, the error also matches ErrNotStored.
	ErrInvalid = record.ErrInvalid
	// ErrNotStored means that the change was not made.
	ErrNotStored = store.ErrNotStored
	// ErrOutcomeUnknown means that the change was sent and no answer came, or that its script
	// failed half way. So the change may have been made. Repeat the call on the same client: for a job
	// with a key of your own that makes no second job, even if the first has run meanwhile.
	ErrOutcomeUnknown = store.ErrOutcomeUnknown
	// ErrQueueFull means that the queue's capacity leaves no room for a new job. The error also
	// matches ErrNotStored. See [Client.SetCapacity].
	ErrQueueFull = store.ErrQueueFull
	// ErrNotReplicated means that the primary made the change and too few replicas confirmed it.
	// Since a failover may undo the change, the error also matches ErrOutcomeUnknown.
	ErrNotReplicated = conn.ErrNotReplicated
)

func changeError(err error) error { return store.ChangeError(err) }
