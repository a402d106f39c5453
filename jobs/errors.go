package jobs

import (
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// Errors, to be tested with errors.Is. Every failed change is either
// ErrNotStored or ErrOutcomeUnknown.
var (
	// ErrInvalid means that the input was refused, and will be again. From a
	// change it is also ErrNotStored.
	ErrInvalid = record.ErrInvalid
	// ErrNotStored means that the change was not made.
	ErrNotStored = store.ErrNotStored
	// ErrOutcomeUnknown means that the change was sent and no answer came, or that its script
	// failed half way. So it may have been made. Repeating it is safe for a job with a key of your own.
	ErrOutcomeUnknown = store.ErrOutcomeUnknown
	// ErrNotReplicated means that the primary made the change and fewer than
	// Config.Replicas confirmed it. Since a failover may undo it, it is also
	// ErrOutcomeUnknown.
	ErrNotReplicated = store.ErrNotReplicated
)

func changeError(err error) error { return store.ChangeError(err) }
