package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// exitGrace is how long a process has to exit by itself once its stdin has ended.
const exitGrace = 2 * time.Second

var errUnread = errors.New("the command ended before it read its job")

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
	said          *tail
	printed       *head // of stdout and stderr
	loops         sync.WaitGroup
}

type answerOrError struct {
	answer
	err error
}

// startProcess returns a process even if the command cannot be run. That process has exited.
func startProcess(shell Shell) *process {
	p := &process{started: time.Now(), answers: make(chan answerOrError, 1), exited: make(chan struct{}), printed: &head{}}
	p.said = &tail{echo: p.printed.keeping(shell.Stderr)}
	var (
		ctx    context.Context
		noPipe error
	)
	p.unread, p.stdin, noPipe = os.Pipe()
	ctx, p.kill = context.WithCancel(context.Background())
	run := shellRun{Shell: shell, stdin: p.unread}
	run.Stdout, run.Stderr = p.printed.keeping(shell.Stdout), p.said
	run.answers = func(r io.Reader) {
		for a, err := range readAnswers(r, run.Secrets) {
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
	err := cmp.Or(p.exit, errors.New("exit status 0"))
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

// ask gives the process a job, and returns its outcome. After an error the process has been ended.
func (p *process) ask(ctx context.Context, j *jobs.Job[[]byte], line []byte) (answer, error) {
	written := make(chan int, 1)
	p.loops.Go(func() {
		n, _ := p.stdin.Write(line) // it fails only when the process is ended
		written <- n
	})
	for {
		var (
			next answerOrError
			more = true
		)
		select {
		case next, more = <-p.answers:
		case <-ctx.Done():
			next.err = context.Cause(ctx)
		}
		switch {
		case !more:
			return answer{}, p.whyEnded(written)
		case next.err == nil && !next.isFor(j):
			next.err = fmt.Errorf("the command answered for the key %.60q, which it does not hold", next.key)
		}
		if next.err != nil {
			p.end(0)
			return answer{}, next.err
		}
		if next.outcome != "" {
			return next.answer, p.finishJob(written)
		}
		jobs.Progress(ctx, int64(next.done), int64(next.total))
	}
}

// finishJob counts an answered job once its line has been written to the process. If the process
// answered without reading the whole line, finishJob ends it and returns an error.
func (p *process) finishJob(written <-chan int) error {
	select {
	case <-written:
		p.jobs++
		return nil
	case <-time.After(exitGrace):
		p.end(0)
		return errors.New("the command answered before it had read its job")
	}
}

// whyEnded cleans up after a process that exited before answering its job, and returns the job's
// error.
func (p *process) whyEnded(written <-chan int) error {
	defer p.end(0)
	_ = p.stdin.Close() // which ends a write that is waiting
	left, _ := io.Copy(io.Discard, p.unread)
	err := errors.New("the command ended without an answer")
	if int(left) == <-written {
		err = errUnread
	}
	return p.said.explain(fmt.Errorf("%w (%w)", err, cmp.Or(p.exit, errors.New("exit status 0"))))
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
