package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/child"
)

// A Launcher starts dueq processes for one Redis and namespace.
type Launcher struct {
	Binary Binary
	// URL and Namespace become DUEQ_REDIS and DUEQ_NAMESPACE. Only the demo,
	// which brings its own server, may be started without a URL.
	URL, Namespace string
	// Env is more variables, as NAME=VALUE. The caller's own DUEQ_* are not passed on.
	Env []string
	// Stdin is nil for none.
	Stdin io.Reader
	// Dir is the working directory, or "" for the caller's.
	Dir string
}

// A Process is a running or finished dueq.
type Process struct {
	Stdout, Stderr Output

	cmd   *exec.Cmd
	ended chan struct{}
}

// Start runs dueq with args. The caller must see to its end; on Linux it also
// dies with the caller.
func (l Launcher) Start(args ...string) (*Process, error) {
	if l.URL == "" && (len(args) == 0 || args[0] != "demo") {
		return nil, errors.New("the launcher has no URL, and dueq would use a Redis that is not the test's")
	}
	cmd := exec.Command(string(l.Binary), args...)
	p := &Process{cmd: cmd, ended: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DUEQ_") })
	// A race must end the process, or one that is killed later would hide it.
	own := []string{"DUEQ_REDIS=" + l.URL, "DUEQ_NAMESPACE=" + l.Namespace, "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	cmd.Env = slices.Concat(inherited, own, l.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = l.Stdin, &p.Stdout, &p.Stderr
	cmd.Dir, cmd.SysProcAttr = l.Dir, child.DieWithParent()
	cmd.WaitDelay = time.Second // a killed worker's commands may hold the pipes open
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // the exit code says it
	}()
	return p, nil
}

// Run runs dueq to its end, and kills it if ctx ends first. An exit code other
// than 0 is an error; the process is returned with it.
func (l Launcher) Run(ctx context.Context, args ...string) (*Process, error) {
	p, err := l.Start(args...)
	if err != nil {
		return nil, err
	}
	defer p.Kill()
	return p, p.succeed(ctx)
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// String names the process by its subcommand and id.
func (p *Process) String() string {
	return fmt.Sprintf("dueq %s (pid %d)", strings.Join(p.cmd.Args[1:min(2, len(p.cmd.Args))], ""), p.PID())
}

// Is reports whether a mover's or pool's id, host-pid-random, is this process's.
func (p *Process) Is(id string) bool {
	parts := strings.Split(id, "-")
	return len(parts) >= 3 && parts[len(parts)-2] == fmt.Sprint(p.PID())
}

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Terminate sends SIGTERM, and does not wait.
func (p *Process) Terminate() error { return p.Signal(syscall.SIGTERM) }

// Signal sends a signal, and does not wait.
func (p *Process) Signal(s os.Signal) error { return p.cmd.Process.Signal(s) }

// Freeze suspends the process: its connections stay open and it does nothing.
func (p *Process) Freeze() error { return child.Suspend(p.cmd.Process) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() error { return child.Resume(p.cmd.Process) }

// Kill ends the process as a crash would, if it still runs, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.ended
}

// Stop sends SIGTERM and waits. An exit code other than 0 is an error.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Terminate(); err != nil {
		return fmt.Errorf("stop %v: %w", p, err)
	}
	return p.succeed(ctx)
}

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.ended:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%v still runs: %w", p, ctx.Err())
	}
}

func (p *Process) succeed(ctx context.Context) error {
	code, err := p.Wait(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("%v exited with %d:\n%s", p, code, p.Stderr.Tail(20))
	}
	return err
}

// Await waits until the process has written text to stdout or stderr.
func (p *Process) Await(ctx context.Context, text string) error {
	for {
		// Taken before looking, so that nothing written meanwhile is missed.
		running, out, log := p.Running(), p.Stdout.changed(), p.Stderr.changed()
		if strings.Contains(p.Stdout.String(), text) || strings.Contains(p.Stderr.String(), text) {
			return nil
		}
		if !running {
			return fmt.Errorf("%v ended without saying %q:\n%s", p, text, p.Stderr.Tail(20))
		}
		select {
		case <-out:
		case <-log:
		case <-p.ended:
		case <-ctx.Done():
			return fmt.Errorf("%v has not said %q: %w", p, text, ctx.Err())
		}
	}
}
