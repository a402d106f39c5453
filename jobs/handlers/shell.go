package handlers

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

const (
	// killGrace is how long a command has to tidy up after being asked to end.
	killGrace = 500 * time.Millisecond
	// tailSize bounds the part of stderr that is kept as the job's error. With
	// the exit status it fits in a history entry, which would cut off its end.
	tailSize = 250
)

// shellRun is one run of the operator's command.
type shellRun struct {
	command        string
	env            []string
	stdin          io.Reader
	stdout, stderr io.Writer
}

// run waits for the command. If ctx ends first, it ends the command and all
// that the command started, and returns the cause.
func (r shellRun) run(ctx context.Context) error {
	// The parent-death signal follows the thread that forked, so that thread
	// has to last as long as the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cmd := shellCommand(ctx, r.command)
	cmd.Env = append(cmd.Environ(), r.env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r.stdin, r.stdout, r.stderr
	cmd.Cancel = func() error { return endGroup(cmd.Process) }
	// A process left in the background may hold the pipes open for ever.
	cmd.WaitDelay = killGrace

	err := cmd.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return err
	}
}

// tail is a writer that passes all on to echo and keeps the last tailSize bytes.
type tail struct {
	echo io.Writer
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	_, _ = t.echo.Write(p) // a log that cannot be written must not fail the job
	t.cut = t.cut || len(t.kept)+len(p) > tailSize
	t.kept = append(t.kept, p[max(0, len(p)-tailSize):]...)
	t.kept = t.kept[max(0, len(t.kept)-tailSize):]
	return len(p), nil
}

func (t *tail) String() string {
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.kept), "?"))
	if t.cut {
		return "..." + text
	}
	return text
}
