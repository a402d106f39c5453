package jobs

import (
	"fmt"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// A SavedType says what a [Saved] is.
type SavedType string

// SavedTypes.
const (
	SavedStep       SavedType = "step"
	SavedSleep      SavedType = "sleep"
	SavedWait       SavedType = "wait" // for a signal that has yet to come
	SavedSignal     SavedType = "signal"
	SavedTimeout    SavedType = "timeout" // of a wait
	SavedCheckpoint SavedType = "checkpoint"
	SavedProgress   SavedType = "progress"
	// SavedWaitAny is a [WaitAny] that has not ended. Its value is the signals' names, separated by
	// tabs. SavedFirstSignal is a WaitAny that has ended. Its value is the name of the signal that
	// came, or empty after a timeout.
	SavedWaitAny     SavedType = "wait_any"
	SavedFirstSignal SavedType = "first_signal"
	// SavedGathered and SavedBatch hold the calls of a job with [Gather], in a packed form.
	// SavedGathered has the calls that wait for a run, and SavedBatch the calls that each attempt
	// gets.
	SavedGathered SavedType = "gathered"
	SavedBatch    SavedType = "batch"
)

var savedTypes = map[record.StepType]SavedType{
	record.StepValue: SavedStep, record.StepSleep: SavedSleep, record.StepWait: SavedWait, record.StepSignal: SavedSignal,
	record.StepTimeout: SavedTimeout, record.StepCheckpoint: SavedCheckpoint, record.StepProgress: SavedProgress,
	record.StepWaitAny: SavedWaitAny, record.StepFirst: SavedFirstSignal, record.StepGathered: SavedGathered, record.StepBatch: SavedBatch,
}

// A Saved is one item stored with a job: a step, sleep, wait, signal, timeout, checkpoint,
// progress report or set of gathered calls.
type Saved struct {
	Type SavedType
	Name string // "" for a checkpoint and for progress
	// At is when it was saved. Until is the end of a sleep or wait.
	At, Until time.Time
	Value     []byte
}

func (s Saved) hasCalls() bool { return s.Type == SavedGathered || s.Type == SavedBatch }

// nextCalls returns the index of the calls that the next run of a job that gathers will get, or -1.
func nextCalls(saved []Saved) int {
	if i := slices.IndexFunc(saved, func(s Saved) bool { return s.Type == SavedBatch }); i >= 0 {
		return i
	}
	return slices.IndexFunc(saved, Saved.hasCalls)
}

// nextItems returns the payload of the next run of a job that gathers. It is nil if the calls are
// not JSON, as when a client lacks their codec.
func nextItems(saved []Saved) (items []byte) {
	if i := nextCalls(saved); i >= 0 {
		items, _ = record.JoinCalls(saved[i].Value)
	}
	return items
}

// Progress returns the values that the job's handler last passed to [Progress], or zeros.
func (j Info) Progress() (done, total int64) {
	if i := slices.IndexFunc(j.Saved, func(s Saved) bool { return s.Type == SavedProgress }); i >= 0 {
		_, _ = fmt.Sscan(string(j.Saved[i].Value), &done, &total) // an unreadable value counts as no progress
	}
	return done, total
}

func savedOf(steps []record.Step) (saved []Saved) {
	for _, s := range steps {
		saved = append(saved, Saved{Type: savedTypes[s.Type], Name: s.Name, At: s.At, Until: s.Until, Value: s.Value})
	}
	return saved
}

// recoded returns a copy of saved in which the values from the application have been passed through
// code, a codec's Encode or Decode.
func recoded(saved []Saved, code func([]byte) ([]byte, error)) (_ []Saved, err error) {
	saved = slices.Clone(saved)
	for i := 0; i < len(saved) && err == nil; i++ {
		if t := saved[i].Type; t == SavedStep || t == SavedSignal || t == SavedCheckpoint {
			saved[i].Value, err = code(saved[i].Value)
		} else if saved[i].hasCalls() {
			saved[i].Value, err = record.RecodeCalls(saved[i].Value, code)
		}
	}
	return saved, err
}

// stepsOf undoes savedOf.
func stepsOf(saved []Saved) (steps []record.Step, err error) {
	for _, s := range saved {
		step := record.Step{Type: keyOf(savedTypes, s.Type), Name: s.Name, At: s.At, Until: s.Until, Value: s.Value}
		if step.Type == 0 {
			return nil, record.Invalid("nothing saved has the type %.60q: take the job from an export", s.Type)
		}
		steps = append(steps, step)
	}
	return steps, nil
}
