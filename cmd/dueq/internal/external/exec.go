package external

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"strconv"
	"strings"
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
		return outcomeOf(ctx, shellRun{Shell: shell, jobEnv: jobEnv(j), stdin: bytes.NewReader(j.Args)})
	}
}

// outcomeOf runs a command, and turns its exit code into an outcome.
func outcomeOf(ctx context.Context, r shellRun) error {
	var said lastWords
	r.Stdout, r.Stderr = said.keeping(r.Stdout, r.Stderr)
	err := r.run(ctx)
	if err == nil {
		return nil
	}
	err = said.explain(err)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == exitPermanent {
		return jobs.Permanent(err)
	}
	return unlessStopped(ctx, err)
}

// signalSkew is how much later than its command a worker may get a signal that was sent to both.
const signalSkew = time.Second

// unlessStopped returns the error of a command, unless that was ended by the signal that stops its
// worker too. Some platforms send it to every process. The job then goes back with no attempt used.
func unlessStopped(ctx context.Context, err error) error {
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

func jobEnv(j *jobs.Job[[]byte]) []string {
	headers, _ := json.Marshal(headersOr(j, map[string]string{})) // a map of strings cannot fail
	env := []string{
		"DUEQ_JOB_HEADERS=" + string(headers),
		"DUEQ_JOB_QUEUE=" + j.Queue,
		"DUEQ_JOB_KIND=" + j.Kind,
		"DUEQ_JOB_KEY=" + j.Key,
		"DUEQ_JOB_GROUP=" + j.Group,
		"DUEQ_JOB_ATTEMPT=" + strconv.Itoa(j.Attempt),
		"DUEQ_JOB_DUE=" + dueText(j),
	}
	for name, value := range traceContext(j) {
		env = append(env, strings.ToUpper(name)+"="+value)
	}
	return env
}

func dueText(j *jobs.Job[[]byte]) string { return j.Due.UTC().Format("2006-01-02T15:04:05.000Z07:00") }
