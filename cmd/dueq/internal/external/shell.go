package external

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

// killGrace is how long a command has to tidy up after being asked to end.
const killGrace = 500 * time.Millisecond

// A Shell runs a worker's command.
type Shell struct {
	Command string
	// Dir is where the command runs. Default: the worker's directory.
	Dir string
	// Env is the command's environment, apart from what describes its job. Default: the worker's.
	Env []string
	// Secrets are blanked in the command's output and in its jobs' errors.
	Secrets []string
	// Stdout and Stderr take the output, and must be safe for concurrent use. Default: it is dropped.
	Stdout, Stderr io.Writer
}

// shellRun is one run of the operator's command.
type shellRun struct {
	Shell
	extraEnv []string
	stdin    io.Reader
	// answers, if set, reads what the command writes on file descriptor 3. It returns before run
	// does.
	answers func(io.Reader)
}

// run runs the command, and keeps what it prints in out. If ctx ends first, run ends the command
// and all that the command started, and returns the cause.
func (r shellRun) run(ctx context.Context, out *output) error {
	// The parent-death signal follows the thread that forked, so that thread
	// has to last as long as the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	stdout, stderr := out.writer(&out.stdoutTail, r.Stdout, r.Secrets), out.writer(&out.stderrTail, r.Stderr, r.Secrets)
	defer stdout.flush()
	defer stderr.flush()
	cmd := shellCommand(ctx, r.Command)
	cmd.Dir, cmd.Env = r.Dir, r.Env
	cmd.Env = append(cmd.Environ(), r.extraEnv...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r.stdin, stdout, stderr
	cmd.Cancel = func() error { return endCommand(cmd.Process) }
	// A process left in the background may hold the pipes open for ever.
	cmd.WaitDelay = killGrace

	if r.answers != nil && hasAnswers {
		finish, err := passAnswers(cmd, r.answers)
		if err != nil {
			return err
		}
		defer finish()
	}

	untie, err := startTied(cmd)
	if err == nil {
		defer untie()
		err = cmd.Wait()
	}
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return err
	}
}

// passAnswers gives cmd its file descriptor 3. Call finish once cmd has ended.
func passAnswers(cmd *exec.Cmd, read func(io.Reader)) (finish func(), err error) {
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{to}
	var reading sync.WaitGroup
	reading.Go(func() {
		defer from.Close() // a command that goes on writing then gets an error, and does not block
		read(from)
	})
	return func() {
		_, _ = to.Close(), from.SetReadDeadline(time.Now().Add(killGrace))
		reading.Wait()
	}, nil
}
