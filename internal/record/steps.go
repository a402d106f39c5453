package record

import (
	"fmt"
	"time"
)

// The limits of what a job keeps beside its record.
const (
	MaxSteps     = 1000 // sleeps and signals count as steps
	MaxStepBytes = 1 << 20
	MaxResult    = 64 << 10
	// MaxAnyOf is how many signals one wait can be for.
	MaxAnyOf = 16
)

// SignalSeparator joins the names of signals. No name has it.
const SignalSeparator = "\t"

// A StepType says what a Step is. Its letter is stored.
type StepType byte

// StepTypes.
const (
	StepValue      StepType = 'v'
	StepSleep      StepType = 'z'
	StepWait       StepType = 'w' // for a signal that has yet to come
	StepSignal     StepType = 's'
	StepTimeout    StepType = 't' // a wait that has timed out
	StepCheckpoint StepType = 'c'
	StepProgress   StepType = 'p' // its value is two numbers, with a space between them
	StepWaitAny    StepType = 'a' // for the first of the signals that its value names
	StepFirst      StepType = 'f' // such a wait that has ended; its value is the signal's name, or empty
	StepGathered   StepType = 'g' // calls that no run has taken: see gather.go
	StepBatch      StepType = 'b' // the calls that the job's runs get, until one is done
)

// A Step is one entry in the hash that a job keeps beside its record. The entry's field is one
// letter for the kind of name, followed by the name. Its value is:
//
//	offset  size
//	0       1     type
//	1       6     when it was saved, Unix ms
//	7       6     until when it sleeps or waits, or 0
//	13            its bytes
type Step struct {
	Type      StepType
	Name      string
	At, Until time.Time
	Value     []byte
}

// The offsets in a step's value.
const (
	StepUntilAt  = 1 + TimeSize
	StepHeadSize = StepUntilAt + TimeSize
)

// Field returns the step's field in the hash. Saved values, sleeps and waits for several signals
// share one set of names. A signal has the same field as the wait for it, and so replaces that wait.
func (s *Step) Field() string {
	switch s.Type {
	case StepValue, StepSleep, StepWaitAny, StepFirst:
		return string(StepValue) + s.Name
	case StepWait, StepSignal, StepTimeout:
		return string(StepSignal) + s.Name
	default:
		return string(s.Type)
	}
}

// isNamed reports whether the step has a name, and so counts towards MaxSteps.
func (s *Step) isNamed() bool {
	return s.Type != StepCheckpoint && s.Type != StepProgress && !s.hasCalls()
}

// hasCalls reports whether the step's value is gathered calls.
func (s *Step) hasCalls() bool { return s.Type == StepGathered || s.Type == StepBatch }

// Encode returns the value of the step's field.
func (s *Step) Encode() []byte {
	return append(appendTime(appendTime([]byte{byte(s.Type)}, s.At.UnixMilli()), s.Until.UnixMilli()), s.Value...)
}

// DecodeStep undoes Field and Encode.
func DecodeStep(field string, value []byte) (Step, error) {
	if field == "" || len(value) < StepHeadSize {
		return Step{}, fmt.Errorf("its step %.60q: %w", field, ErrUnreadable)
	}
	s := Step{Type: StepType(value[0]), Name: field[1:], At: time.UnixMilli(readTime(value[1:])), Value: value[StepHeadSize:]}
	if until := readTime(value[StepUntilAt:]); until > 0 {
		s.Until = time.UnixMilli(until)
	}
	return s, nil
}

// PackSteps returns steps as one string: each field and each value after its size, in three bytes.
func PackSteps(steps []Step) (packed []byte) {
	for i := range steps {
		packed = appendSized(packed, []byte(steps[i].Field()))
		packed = appendSized(packed, steps[i].Encode())
	}
	return packed
}

// Why a step cannot be saved.
var (
	ErrTooManySteps  = Invalid("the job has reached the limit of %d steps, sleeps and signals: use Checkpoint or Again for a long loop", MaxSteps)
	ErrStepsTooLarge = Invalid("the job's steps, signals and checkpoint would be over the limit of %d bytes: keep the data elsewhere and save its id", MaxStepBytes)
)

// CheckSteps checks the steps of a job that is restored.
func (l Limits) CheckSteps(steps []Step) error {
	fields, named, size := map[string]bool{}, 0, 0
	for i := range steps {
		s := &steps[i]
		if s.isNamed() {
			named++
			if err := l.CheckName("step name", s.Name); err != nil {
				return err
			}
		}
		if fields[s.Field()] || s.At.After(LastDue) || s.Until.After(LastDue) {
			return Invalid("the step %q comes twice, or has a time out of range: take the steps from an export", s.Name)
		}
		fields[s.Field()] = true
		if s.hasCalls() {
			if _, err := splitCalls(s.Value); err != nil || len(s.Value) > maxCallsBytes {
				return Invalid("the job's gathered calls are not as dueq wrote them: take them from an export")
			}
		} else if s.Type != StepProgress {
			size += len(s.Value)
		}
	}
	switch {
	case named > MaxSteps:
		return ErrTooManySteps
	case size > MaxStepBytes:
		return ErrStepsTooLarge
	}
	return nil
}
