package external

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

// hasAnswers says whether a command can be given a file descriptor 3.
const hasAnswers = runtime.GOOS != "windows"

// minRestart and maxRestart bound the delay before the next process starts, after a process ended
// without ever answering. The delay doubles until a process answers.
const minRestart, maxRestart = 100 * time.Millisecond, 10 * time.Second

// A Resident runs jobs in processes that keep running between jobs: one for each job that runs at
// once, started when first needed.
//
// A process reads a job as a line of [ExecBatch] on its stdin, and answers with a line on file
// descriptor 3:
//
//	{"progress":{"done":3,"total":7}}
//	{"outcome":"done","result":{"pages":7}}
//	{"outcome":"retry","error":"the bank is away","in":"30s"}
//	{"outcome":"snooze","in":"5m"}
//	{"outcome":"dead","error":"no such order"}
//
// A process that exits, or answers anything else, fails its current job. The process is then ended
// and replaced, as it also is when the job's context ends. A process should exit at the end of its
// stdin.
type Resident struct {
	shell   Shell
	maxJobs int
	running sync.WaitGroup

	mu           sync.Mutex
	idle         []*process
	failedStarts int // since the last answer
	startAt      time.Time
}

// NewResident returns a Resident whose processes are each replaced after maxJobs jobs, or never if
// that is 0. It fails on Windows.
func NewResident(shell Shell, maxJobs int) (*Resident, error) {
	switch {
	case !hasAnswers:
		return nil, record.Invalid("a resident command answers on file descriptor 3, which Windows does not pass on: run a command for each job, or use a webhook")
	case maxJobs < 0:
		return nil, record.Invalid("the most jobs for a process is %d: give a positive number, or 0 for no bound", maxJobs)
	}
	return &Resident{shell: shell, maxJobs: maxJobs}, nil
}

// Handle is a [jobs.Handler].
func (r *Resident) Handle(ctx context.Context, j *jobs.Job[[]byte]) error {
	var line bytes.Buffer
	if err := writeLine(&line, j, map[string]string{}); err != nil {
		return err
	}
	for {
		p, err := r.take(ctx)
		if err != nil {
			return err
		}
		a, err := p.ask(ctx, j, line.Bytes())
		r.giveBack(p, err == nil)
		switch {
		case errors.Is(err, errUnread) && p.jobs > 0: // it chose to exit after its last job
			continue
		case err != nil:
			return err
		case a.outcome == "done" && a.result != nil:
			return jobs.SetResult(ctx, a.result)
		}
		return a.verdict()
	}
}

// take returns the process that was used last, or a new one.
func (r *Resident) take(ctx context.Context) (*process, error) {
	for {
		r.mu.Lock()
		var p *process
		if n := len(r.idle); n > 0 {
			p, r.idle = r.idle[n-1], r.idle[:n-1]
		}
		pause := time.Until(r.startAt)
		r.mu.Unlock()

		switch {
		case p != nil && p.isQuiet():
			return p, nil
		case p != nil:
			r.running.Go(func() { p.end(0) })
		case pause <= 0:
			return startProcess(shellRun{Shell: r.shell})
		case !wait.Sleep(ctx, min(pause, minRestart), nil):
			return nil, context.Cause(ctx)
		}
	}
}

func (r *Resident) giveBack(p *process, answered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case answered && p.jobs == r.maxJobs:
		r.running.Go(func() { p.end(exitGrace) })
	case answered:
		r.idle = append(r.idle, p)
	case p.jobs == 0 && !time.Now().Before(r.startAt):
		r.failedStarts++
		r.startAt = time.Now().Add(wait.Doubling(minRestart, maxRestart, r.failedStarts))
	}
	if answered {
		r.failedStarts, r.startAt = 0, time.Time{}
	}
}

// Close ends the processes. Call it once the pool has stopped.
func (r *Resident) Close() {
	r.mu.Lock()
	for _, p := range r.idle {
		r.running.Go(func() { p.end(exitGrace) })
	}
	r.idle = nil
	r.mu.Unlock()
	r.running.Wait()
}
