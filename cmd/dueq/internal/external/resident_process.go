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
	answers       chan answerOrError // closed after its last
	kill          context.CancelFunc
	exited        chan struct{}
	exit          error // set before exited is closed
	// isExact is set once it has said that it is ready, and so reads a job only when it begins it.
	isExact   atomic.Bool
	saidReady chan struct{}
	said      *lastWords
	printed   *head // of stdout and stderr
	loops     sync.WaitGroup
}

type answerOrError struct {
	answer
	err error
}

// startProcess returns a process even if the command cannot be run. That process has exited.
func startProcess(shell Shell) *process {
	p := &process{started: time.Now(), answers: make(chan answerOrError, 1), exited: make(chan struct{}), printed: &head{}}
	p.said, p.saidReady = &lastWords{}, make(chan struct{}, 1)
	var (
		ctx    context.Context
		noPipe error
	)
	p.unread, p.stdin, noPipe = os.Pipe()
	ctx, p.kill = context.WithCancel(context.Background())
	run := shellRun{Shell: shell, stdin: p.unread}
	run.Stdout, run.Stderr = p.said.keeping(p.printed.keeping(shell.Stdout), p.printed.keeping(shell.Stderr))
	run.answers = func(r io.Reader) {
		for a, err := range readAnswers(r, run.Secrets) {
			if a.isReady && err == nil {
				p.isExact.Store(true)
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
		if p.exit = noPipe; noPipe == nil {
			p.exit = run.run(ctx)
		}
		close(p.answers)
		close(p.exited)
	})
	return p
}

// bootError describes a process that has exited before it read a job.
func (p *process) bootError() error {
	err := cmp.Or(p.exit, errExitedCleanly)
	if errors.Is(err, context.Canceled) {
		err = errors.New("it did not read its first job in time")
	}
	if text := p.printed.String(); text != "" {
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
