package external

import (
	"context"
	"errors"
	"fmt"

	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// A reply is the line on a process's stdin that follows its call.
type reply struct {
	// Found says that a step has a saved value, or that a signal has come.
	Found bool `json:"found"`
	view.Bytes
	Signal string `json:"signal,omitempty"` // the first of those in a wait_any
	// Stopping says that the worker has been asked to stop.
	Stopping bool `json:"stopping,omitempty"`
	// Halt says that the run's outcome is decided, as when the job is parked. The process must leave
	// its handler, and then give any outcome.
	Halt string `json:"halt,omitempty"`
}

// makeCall does for a process what a Go handler does by calling the function of that name.
func makeCall(ctx context.Context, j *jobs.Job[[]byte], a *answer) (r reply, err error) {
	run, err := steps.From(ctx)
	if err != nil {
		return r, err
	}
	var value []byte
	switch hasInstant := !a.at.IsZero(); {
	case a.call == "step":
		value, r.Found, err = run.BeginStep(a.name)
	case a.call == "save":
		err = run.SaveStep(ctx, a.name, a.payload)
	case a.call == "forget":
		run.ForgetStep(a.name)
	case a.call == "checkpoint":
		err = j.Checkpoint(ctx, a.payload)
	case a.call != "sleep" && a.call != "wait" && a.call != "wait_any":
		err = fmt.Errorf("the command made the unknown call %.20q: give step, save, forget, checkpoint, sleep, wait or wait_any", a.call)
	case !a.hasTime || hasInstant && a.call != "sleep":
		err = errors.New(`the command made a call without its time: a sleep needs "in" or "at", and a wait "in"`)
	case hasInstant:
		err = jobs.SleepUntil(ctx, a.name, a.at)
	case a.call == "sleep":
		err = jobs.Sleep(ctx, a.name, a.in)
	case a.call == "wait":
		value, r.Found, err = run.Wait(ctx, a.name, a.in)
	default:
		r.Signal, err = run.WaitAny(ctx, a.name, a.in, a.signals)
		r.Found = r.Signal != ""
	}
	if value != nil {
		r.Bytes = view.BytesOf(value)
	}
	select {
	case <-jobs.Stopping(ctx):
		r.Stopping = true
	default:
	}
	return r, err
}
