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

const (
	// killGrace is how long a command has to tidy up after being asked to end.
	killGrace = 500 * time.Millisecond
)

// shellRun is one run of the operator's command.
type shellRun struct {
	Shell
	jobEnv []string
	stdin  io.Reader
	// answers, if set, reads what the command writes on file descriptor 3. It returns before run
	// does.
	answers func(io.Reader)
}

// run waits for the command. If ctx ends first, it ends the command and all
// that the command started, and returns the cause.
func (r shellRun) run(ctx context.Context) error {
	// The parent-death signal follows the thread that forked, so that thread
	// has to last as long as the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cmd, stdout, stderr := shellCommand(ctx, r.Command), blanking(r.Stdout, r.Secrets), blanking(r.Stderr, r.Secrets)
	defer stdout.flush()
	defer stderr.flush()
	cmd.Dir, cmd.Env = r.Dir, r.Env
	cmd.Env = append(cmd.Environ(), r.jobEnv...)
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
		defer from.Close() // so that a command which writes on gets an error, and is not left waiting
		read(from)
	})
	return func() {
		_, _ = to.Close(), from.SetReadDeadline(time.Now().Add(killGrace))
		reading.Wait()
	}, nil
}
