package external

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/jobs"
)

// exitPermanent is EX_DATAERR of sysexits.h.
const exitPermanent = 65

// Exec returns a handler that runs a command by the shell (/bin/sh, or cmd.exe on
// Windows). The payload is on its stdin, and DUEQ_JOB_QUEUE, DUEQ_JOB_KIND,
// DUEQ_JOB_KEY, DUEQ_JOB_GROUP, DUEQ_JOB_ATTEMPT and DUEQ_JOB_DUE are in its
// environment. So is DUEQ_JOB_HEADERS, a JSON object; and TRACEPARENT and
// TRACESTATE, if the job has them. Job data never enters the command line.
//
// Exit 0 makes the job done, 65 makes it dead, and anything else fails the
// attempt, with the end of stderr as the error. When the handler's context ends,
// so does the command's whole session.
func Exec(shell Shell) jobs.Handler {
	return func(ctx context.Context, j *jobs.Job[[]byte]) error {
		return outcomeOf(ctx, shellRun{Shell: shell, extraEnv: jobEnv(j), stdin: bytes.NewReader(j.Args)})
	}
}

// outcomeOf runs a command, and turns its exit code into an outcome.
func outcomeOf(ctx context.Context, r shellRun) error {
	var out output
	err := r.run(ctx, &out)
	if err == nil {
		return nil
	}
	err = out.explain(err)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == exitPermanent {
		return jobs.Permanent(err)
	}
	return releaseIfStopped(ctx, err)
}

// signalSkew is how much later than its command a worker may get a signal that was sent to both.
const signalSkew = time.Second

// releaseIfStopped returns a command's error, unless the command was ended by the signal that also
// stops its worker. Some platforms send that signal to every process. The job is then released: it
// goes back to the queue with no attempt used.
func releaseIfStopped(ctx context.Context, err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !wasAskedToEnd(exit) || jobs.Stopping(ctx) == nil {
		return err
	}
	select {
	case <-jobs.Stopping(ctx):
		return &dispatch.Verdict{Action: dispatch.Release, Err: err}
	case <-time.After(signalSkew):
		return err
	}
}

// wasAskedToEnd reports whether a command ended at a signal to stop. A shell reports that as 128
// plus the signal's number.
func wasAskedToEnd(exit *exec.ExitError) bool {
	signal := syscall.Signal(exit.ExitCode() - 128)
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal = status.Signal()
	}
	return signal == syscall.SIGTERM || signal == syscall.SIGINT || signal == syscall.SIGQUIT
}

// ExecBatch is [Exec] for batches. The command's stdin is JSON Lines, with the line that a [Resident]
// would get for each job. DUEQ_JOB_QUEUE and DUEQ_JOB_COUNT, the number of lines, are in the
// environment.
//
// Except on Windows, the command may answer for single jobs as a [Resident] does, with their "key"
// and if need be their "kind". Its exit code is the outcome of the jobs that it did not answer for.
func ExecBatch(shell Shell) jobs.BatchHandler {
	return func(ctx context.Context, b *jobs.Batch[[]byte]) error {
		var lines bytes.Buffer
		for _, j := range b.Jobs {
			lines.Write(encodeLine(lineOf(j)))
		}
		var badAnswer error
		err := outcomeOf(ctx, shellRun{
			Shell: shell, stdin: &lines, answers: func(r io.Reader) { badAnswer = applyAnswers(readAnswers(r, shell.Secrets), b) },
			extraEnv: []string{"DUEQ_JOB_QUEUE=" + b.Jobs[0].Queue, "DUEQ_JOB_COUNT=" + strconv.Itoa(len(b.Jobs))},
		})
		// The job that a bad answer was meant for must not count as done, whatever the exit code.
		return cmp.Or(badAnswer, err)
	}
}

func applyAnswers(answers iter.Seq2[answer, error], b *jobs.Batch[[]byte]) error {
	unanswered := map[string][]*jobs.Job[[]byte]{}
	for _, j := range b.Jobs {
		unanswered[j.Key] = append(unanswered[j.Key], j)
	}
	for a, err := range answers {
		if err != nil {
			return err
		}
		meant := slices.DeleteFunc(slices.Clone(unanswered[a.key]), func(j *jobs.Job[[]byte]) bool { return !a.isFor(j) })
		switch {
		case a.call != "":
			return errors.New("the command made a call, but a job of a batch can have no steps")
		case a.outcome == "":
			continue
		case a.result != nil:
			return errors.New("the command answered with a result, which a job of a batch cannot have")
		case len(meant) != 1:
			return fmt.Errorf(`the command answered for the key %.60q, which %d unanswered jobs of the batch have: give one's "key", and if need be its "kind"`, a.key, len(meant))
		}
		b.SetOutcome(meant[0], a.verdict(meant[0]))
		unanswered[a.key] = slices.DeleteFunc(unanswered[a.key], a.isFor)
	}
	return nil
}
