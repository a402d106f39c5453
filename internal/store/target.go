package store

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/record"
)

// A Target is a job to change.
type Target struct {
	record.ID
	// If it came from a listing, it must still have this state and revision.
	state    State
	revision string
}

// Revision returns the state and revision that t asks for, as text.
func (t Target) Revision() string {
	return string(t.state) + "." + base64.RawURLEncoding.EncodeToString([]byte(t.revision))
}

// TargetAt returns a target that matches only while the job is at a revision.
func TargetAt(id record.ID, revision string) (Target, error) {
	state, encoded, whole := strings.Cut(revision, ".")
	stamps, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !whole || !slices.Contains([]State{Scheduled, Ready, Processing, Dead}, State(state)) {
		return Target{}, record.Invalid("%.60q is not a job's revision: give the one that was read with the job", revision)
	}
	return Target{ID: id, state: State(state), revision: string(stamps)}, nil
}
