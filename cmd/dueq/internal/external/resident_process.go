package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// exitGrace is how long a process has to exit by itself once its stdin has ended.
const exitGrace = 2 * time.Second

// A process is one run of a resident command. One goroutine at a time uses it.
type process struct {
	jobs    int // that it has answered
	started time.Time

	// Both ends of its stdin stay open here, to tell whether it had read a job when it ended.
	stdin, unread *os.File
	answers       chan answerOrError // closed after the last answer
	kill          context.CancelFunc
	exited        chan struct{}
	exit          error // set before exited is closed
	// noReadAhead is set once the process has said that it is ready. Such a process reads a job only
	// when it begins the job.
	noReadAhead atomic.Bool
	saidReady   chan struct{}
	output      output
	loops       sync.WaitGroup
}

type answerOrError struct {
	answer
	err error
}

// startProcess returns a process even if the command cannot be run. That process has exited.
func startProcess(shell Shell) *process {
	ctx, kill := context.WithCancel(context.Background())
	unread, stdin, pipeErr := os.Pipe()
	p := &process{
		started: time.Now(), stdin: stdin, unread: unread, kill: kill,
		answers: make(chan answerOrError, 1), exited: make(chan struct{}), saidReady: make(chan struct{}, 1),
	}
	run := shellRun{Shell: shell, extraEnv: []string{"DUEQ_RESIDENT=1"}, stdin: unread}
	run.answers = func(r io.Reader) {
		for a, err := range readAnswers(r, run.Secrets) {
			if a.isReady && err == nil {
				p.noReadAhead.Store(true)
				wait.Signal(p.saidReady)
				continue
			}
			select {
			case p.answers <- answerOrError{a, err}:
			case <-ctx.Done():
				return
			}
		}
	}
	p.loops.Go(func() {
		if p.exit = pipeErr; pipeErr == nil {
			p.exit = run.run(ctx, &p.output)
		}
		close(p.answers)
		close(p.exited)
	})
	return p
}

func (p *process) hasAnswered() bool { return p.jobs > 0 }

// bootError describes a process that has exited before it read a job.
func (p *process) bootError() error {
	err := cmp.Or(p.exit, errExitedCleanly)
	if errors.Is(err, context.Canceled) {
		err = errors.New("it did not read its first job in time")
	}
	if text := p.output.start(); text != "" {
		return fmt.Errorf("%w: %s", err, text)
	}
	return fmt.Errorf("%w, with no output", err)
}

// isQuiet reports whether the process is still running, and has written nothing that the next job
// would mistake for its answer.
func (p *process) isQuiet() bool {
	select {
	case <-p.answers:
		return false
	default:
		return true
	}
}

// end closes the process's stdin and, unless it exits within grace, ends its group.
func (p *process) end(grace time.Duration) {
	_ = p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(grace):
	}
	p.kill()
	p.loops.Wait()
	_ = p.unread.Close()
}
