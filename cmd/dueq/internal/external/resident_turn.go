package external

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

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
	// halt is the run's outcome, if one of its calls has decided that.
	halt error
}

// run gives the process the job, serves its calls, and returns its outcome. After an error the
// process has been ended.
func (t *turn) run(ctx context.Context, line *residentLine) (answer, error) {
	t.said.reset()
	send(t, line)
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
func send[T any](t *turn, v T) {
	var line bytes.Buffer
	_ = writeLine(&line, v) // texts and numbers cannot fail
	written := make(chan int, 1)
	t.written = written
	t.loops.Go(func() {
		n, _ := t.stdin.Write(line.Bytes()) // it fails only when the process is ended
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
	send(t, r)
}

// whyEnded cleans up after a process that has exited without an outcome, and returns the job's
// error. cause is why the worker has ended the process, or nil.
func (t *turn) whyEnded(cause error) error {
	defer t.end(0)
	_ = t.stdin.Close() // which ends a write that is waiting
	left, _ := io.Copy(io.Discard, t.unread)
	// A runtime such as Node's reads ahead. If it then exits as it had planned to after its last job,
	// that looks like a clean exit in the middle of this one. A new process tells which it was.
	mayHaveReadAhead := t.jobs > 0 && t.exit == nil && cause == nil && !t.isExact.Load()
	switch {
	case !t.hasBegun && (int(left) == <-t.written || mayHaveReadAhead):
		return errUnread
	case t.halt != nil || cause != nil:
		return cmp.Or(t.halt, cause)
	default:
		return t.said.explain(fmt.Errorf("the command ended without an answer (%w)", cmp.Or(t.exit, errExitedCleanly)))
	}
}
