package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

var (
	errUnread        = errors.New("the command ended before it began its job")
	errExitedCleanly = errors.New("exit status 0")
)

// A turn is one job in one process.
type turn struct {
	*process
	job *jobs.Job[[]byte]

	written  chan int // receives how many bytes of the latest line were written
	hasBegun bool     // the process has written something for this job
	// halt is the run's outcome, if one of the process's calls has decided it.
	halt error
}

// run gives the process the job, serves its calls, and returns its outcome. After an error the
// process has been ended.
func (t *turn) run(ctx context.Context, line *jobLine) (answer, error) {
	t.output.takeTails() // which belong to earlier jobs
	t.send(encodeLine(line))
	for {
		var (
			next answerOrError
			more bool
		)
		select {
		case next, more = <-t.answers:
		case <-ctx.Done():
			t.kill()
			<-t.exited
			return answer{}, t.whyEnded(context.Cause(ctx))
		}
		switch {
		case !more:
			return answer{}, t.whyEnded(nil)
		case next.err != nil:
		case !next.isFor(t.job):
			next.err = fmt.Errorf("the command answered for the key %.60q, which it does not hold", next.key)
		case next.outcome != "" || next.call != "":
			next.err = t.awaitWrite()
		}
		switch t.hasBegun = true; {
		case next.err != nil:
			t.end(0)
			return answer{}, next.err
		case next.outcome != "":
			t.jobs++
			return next.answer, nil
		case next.call != "":
			t.serve(ctx, &next.answer)
		default:
			jobs.Progress(ctx, int64(next.done), int64(next.total))
		}
	}
}

// send begins to write a line to the process, which may never read it.
func (t *turn) send(line []byte) {
	written := make(chan int, 1)
	t.written = written
	t.loops.Go(func() {
		n, _ := t.stdin.Write(line) // it fails only when the process is ended
		written <- n
	})
}

// awaitWrite returns an error if the process has answered without reading its whole line.
func (t *turn) awaitWrite() error {
	select {
	case <-t.written:
		return nil
	case <-time.After(exitGrace):
		return errors.New("the command answered before it had read its job")
	}
}

func (t *turn) serve(ctx context.Context, call *answer) {
	var r reply
	if t.halt == nil {
		r, t.halt = makeCall(ctx, t.job, call)
	}
	if t.halt != nil {
		r = reply{Halt: t.halt.Error()}
	}
	t.send(encodeLine(r))
}

// whyEnded cleans up after a process that has exited without an outcome, and returns the job's
// error. cause is why the worker has ended the process, or nil.
func (t *turn) whyEnded(cause error) error {
	defer t.end(0)
	_ = t.stdin.Close() // which ends a write that is waiting
	left, _ := io.Copy(io.Discard, t.unread)
	// A runtime such as Node's reads ahead. If it exits as planned after its last job, that looks
	// like a clean exit in the middle of this job. Giving the job to a new process settles it.
	mayHaveReadAhead := t.hasAnswered() && t.exit == nil && cause == nil && !t.noReadAhead.Load()
	switch {
	case !t.hasBegun && (int(left) == <-t.written || mayHaveReadAhead):
		return errUnread
	case t.halt != nil || cause != nil:
		return cmp.Or(t.halt, cause)
	default:
		return t.output.explain(fmt.Errorf("the command ended without an answer (%w)", cmp.Or(t.exit, errExitedCleanly)))
	}
}

// A reply is the line on a process's stdin that follows its call.
type reply struct {
	// Found says that a step has a saved value, or that a signal has come.
	Found bool `json:"found"`
	view.Bytes
	Signal string `json:"signal,omitempty"` // which signal of a wait_any came first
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
