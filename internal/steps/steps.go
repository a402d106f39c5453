// Package steps manages what one run of a job saves: steps, waits, a checkpoint, progress and a
// result. Package jobs has the functions that handlers call, and the pool reads their effects when
// it decides the run's outcome.
package steps

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// An Env is what the runs of one queue share.
type Env struct {
	Queue  *store.Queue
	Limits record.Limits

	mu         sync.Mutex
	progressed []*Run // the runs whose progress the pool has yet to take
}

// TakeProgress returns the latest progress of as many runs as one exchange can carry.
func (e *Env) TakeProgress() (all []store.Progress) {
	e.mu.Lock()
	runs := e.progressed[:store.FitProgress(len(e.progressed), func(i int) *store.Delivery { return e.progressed[i].Job })]
	e.progressed = e.progressed[len(runs):]
	e.mu.Unlock()
	for _, r := range runs {
		r.mu.Lock()
		all, r.progress = append(all, store.Progress{Ticket: r.Job.Ticket, Value: r.progress}), ""
		r.mu.Unlock()
	}
	return all
}

// A Run holds the steps, checkpoint, progress and result of one run of a job. It is safe for
// concurrent use.
type Run struct {
	*Env
	Job     *store.Delivery
	Claimed time.Time // on Redis's clock

	mu       sync.Mutex
	saved    map[string]record.Step // by field
	reached  map[string]bool        // the fields that this run has reached
	progress string                 // the latest progress, until the pool takes it
	effects  Effects
	// The arguments that the run began with, and the arguments that the next run would begin with.
	firstArgs, args []byte
	findArgs        sync.Once // at the first checkpoint
}

// Effects are what a run has done that its acknowledgement must carry.
type Effects struct {
	Parked    *record.Step // the sleep or wait that has not ended yet
	SavedStep bool         // the run saved a step, or a checkpoint with new arguments
	HasResult bool
	Result    []byte
}

// From returns the run that a handler's context belongs to.
func From(ctx context.Context) (*Run, error) {
	r, ok := ctx.Value(dispatch.StepsKey{}).(*Run)
	if !ok {
		return nil, record.Invalid("steps, waits, checkpoints and results need the context of one job's handler, and not a batch's: pass on the one that the handler got")
	}
	return r, nil
}

// Load reads what earlier runs have saved, and returns their checkpoint, if there is one.
func (r *Run) Load(ctx context.Context) (checkpoint []byte, found bool, err error) {
	steps, err := r.Queue.Steps(ctx, r.Job.Ticket)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.saved = make(map[string]record.Step, len(steps))
	for _, s := range steps {
		r.saved[s.Field()] = s
	}
	s, found := r.saved[string(record.StepCheckpoint)]
	return bytes.Clone(s.Value), found, err
}

// Effects returns the run's effects so far.
func (r *Run) Effects() Effects {
	r.mu.Lock()
	defer r.mu.Unlock()
	effects := r.effects
	effects.SavedStep = effects.SavedStep || !bytes.Equal(r.args, r.firstArgs)
	return effects
}

var errParked = &dispatch.Verdict{Action: dispatch.Park}

// permanentIfInvalid makes the error for an exceeded limit permanent, so that the job is dead. A
// retry would only repeat the last step, and fail in the same way.
func permanentIfInvalid(err error) error {
	if errors.Is(err, record.ErrInvalid) {
		return &dispatch.Verdict{Action: dispatch.Permanent, Err: err}
	}
	return err
}

// errDebounced refuses anything that a debounced job tries to save. A later call for its key could
// replace the job at any moment, and discard what it had saved.
var errDebounced = &dispatch.Verdict{Action: dispatch.Permanent, Err: record.Invalid(
	"a debounced job cannot have steps, sleeps, waits or checkpoints, since each call for its key starts it anew: have it schedule a job that has them")}

// reach notes that the run has come to a named step, and returns the saved step, if there is one.
func (r *Run) reach(s record.Step) (saved record.Step, found bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	saved, found = r.saved[s.Field()]
	switch {
	case r.Job.Debounce != nil:
		err = errDebounced
	case r.effects.Parked != nil:
		err = errParked
	case r.reached[s.Field()]:
		err = record.Invalid("the name %q comes twice in one run: give each step, sleep and wait its own, such as with the number of a loop's round", s.Name)
	case found && typeName(saved.Type) != typeName(s.Type):
		err = &dispatch.Verdict{Action: dispatch.Undecodable, Err: fmt.Errorf("%q was saved as a %s and is now a %s", s.Name, typeName(saved.Type), typeName(s.Type))}
	case !found && r.countNamed() >= record.MaxSteps:
		err = permanentIfInvalid(record.ErrTooManySteps)
	default:
		err = r.Limits.CheckName("step name", s.Name)
	}
	if r.reached == nil {
		r.reached = map[string]bool{}
	}
	r.reached[s.Field()] = true
	return saved, found, err
}

func typeName(t record.StepType) string {
	switch t {
	case record.StepValue:
		return "step"
	case record.StepSleep:
		return "sleep"
	default:
		return "wait"
	}
}

// ForgetStep undoes BeginStep, so that the handler can try a failed step again.
func (r *Run) ForgetStep(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.reached, (&record.Step{Type: record.StepValue, Name: name}).Field())
}

// countNamed returns how many saved entries count towards record.MaxSteps.
func (r *Run) countNamed() int {
	n := len(r.saved)
	for _, t := range []record.StepType{record.StepCheckpoint, record.StepProgress} {
		if _, found := r.saved[string(t)]; found {
			n--
		}
	}
	return n
}

// save stores a step, even after the handler's context has ended: the step's work is done, and a
// stop or timeout must not cause it to be done again.
func (r *Run) save(ctx context.Context, s record.Step, end store.When) (record.Step, error) {
	end.In = min(end.In, record.MaxSpan)
	s, err := r.Queue.SaveStep(context.WithoutCancel(ctx), r.Job, s, end)
	if err != nil {
		return s, permanentIfInvalid(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.saved == nil {
		r.saved = map[string]record.Step{}
	}
	r.saved[s.Field()] = s
	r.effects.SavedStep = r.effects.SavedStep || s.Type == record.StepValue
	return s, nil
}

func (r *Run) saveValue(ctx context.Context, s record.Step, plain []byte) (err error) {
	if s.Value, err = r.Queue.Codec().Encode(plain); err == nil {
		_, err = r.save(ctx, s, store.When{})
	}
	return err
}

func (r *Run) decode(s record.Step) ([]byte, error) {
	plain, err := r.Queue.Codec().Decode(s.Value)
	if err != nil {
		return nil, &dispatch.Verdict{Action: dispatch.Undecodable, Err: fmt.Errorf("the saved %q: %w", s.Name, err)}
	}
	return plain, nil
}

// Step returns a step's saved value, or else calls do and saves what do returns.
func (r *Run) Step(ctx context.Context, name string, do func() ([]byte, error)) ([]byte, error) {
	value, found, err := r.BeginStep(name)
	if found || err != nil {
		return value, err
	}
	if value, err = do(); err != nil {
		r.ForgetStep(name)
		return nil, err
	}
	return value, r.SaveStep(ctx, name, value)
}

// BeginStep returns a step's saved value. If there is no saved value, the caller does the step and
// then calls SaveStep or ForgetStep.
func (r *Run) BeginStep(name string) (value []byte, found bool, err error) {
	saved, found, err := r.reach(record.Step{Type: record.StepValue, Name: name})
	if found && err == nil {
		value, err = r.decode(saved)
	}
	return value, found, err
}

// SaveStep saves the value of a step that has been begun.
func (r *Run) SaveStep(ctx context.Context, name string, value []byte) error {
	step := record.Step{Type: record.StepValue, Name: name}
	r.mu.Lock()
	_, isSaved := r.saved[step.Field()]
	isBegun := r.reached[step.Field()] && !isSaved
	r.mu.Unlock()
	if !isBegun {
		return record.Invalid("the step %q is saved, but was not begun", name)
	}
	if err := r.saveValue(ctx, step, value); err != nil {
		return fmt.Errorf("save the step %q: %w", name, err)
	}
	return nil
}

// Checkpoint saves the payload that the next run begins with.
func (r *Run) Checkpoint(ctx context.Context, payload []byte) error {
	if r.Job.Debounce != nil {
		return errDebounced
	}
	r.findArgs.Do(func() {
		// This cannot fail: the same decoding worked before the handler was called.
		first, _ := r.Queue.Codec().Decode(r.storedArgs())
		r.mu.Lock()
		defer r.mu.Unlock()
		r.firstArgs, r.args = first, first
	})
	r.mu.Lock()
	hasChanged := !bytes.Equal(payload, r.args)
	r.mu.Unlock()
	if !hasChanged { // nothing is saved, so the job's attempts and crashes still count
		return nil
	}
	if err := r.saveValue(ctx, record.Step{Type: record.StepCheckpoint}, payload); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.args = bytes.Clone(payload)
	return nil
}

// storedArgs returns a copy of the job's checkpoint, or else of its payload.
func (r *Run) storedArgs() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if checkpoint, found := r.saved[string(record.StepCheckpoint)]; found {
		return bytes.Clone(checkpoint.Value)
	}
	return bytes.Clone(r.Job.Payload)
}

// SetResult keeps a result for the acknowledgement.
func (r *Run) SetResult(plain []byte) error {
	result, err := r.Queue.Codec().Encode(plain)
	if err != nil {
		return err
	}
	if len(result) > record.MaxResult {
		return permanentIfInvalid(record.Invalid("the result has %d bytes, over the limit of %d: keep it elsewhere and give its id", len(result), record.MaxResult))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.effects.HasResult, r.effects.Result = true, bytes.Clone(result)
	return nil
}

// SetProgress keeps progress for the pool's next call.
func (r *Run) SetProgress(done, total int64) {
	r.mu.Lock()
	isNew := r.progress == ""
	r.progress = fmt.Sprint(done, total)
	r.mu.Unlock()
	if isNew {
		r.Env.mu.Lock()
		defer r.Env.mu.Unlock()
		r.progressed = append(r.progressed, r)
	}
}
