package external

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

// hasAnswers says whether a command can be given a file descriptor 3.
const hasAnswers = runtime.GOOS != "windows"

// minRestart and maxRestart bound the delay before the next process starts, after a process ended
// without ever answering. The delay doubles until a process answers.
const minRestart, maxRestart = 100 * time.Millisecond, 10 * time.Second

// A process need not say when it has booted. After a failed start, a new process counts as booted
// once it has lived for minBoot, and for twice as long as the process that failed.
const minBoot = time.Second

// A Resident runs jobs in processes that keep running between jobs: one for each job that runs at
// once. [Resident.Run] starts the first, and the others start when they are needed.
//
// A process reads a job as a line on its stdin, and answers with a line on file descriptor 3.
// Before answering it may make calls, such as for a step, each of which gets a reply.
// docs/handlers.md has the protocol.
//
// A process that exits, or answers anything else, fails its current job. The process is then ended
// and replaced, as it also is when the job's context ends. A job that no process has read goes to
// another process, or back to the queue. A process should exit at the end of its stdin.
type Resident struct {
	shell   Shell
	maxJobs int
	running sync.WaitGroup
	wake    chan struct{} // for Run

	mu           sync.Mutex
	idle         []*process
	busy         int       // processes that have a job, and have answered an earlier job
	reloadedAt   time.Time // when Reload was last called
	probedAt     time.Time // when Run last started a process
	failedStarts int       // since the last answer
	startAt      time.Time // no process is started before this
	// bootFailure is why the last process ended before it read a job, and nil once a later process
	// has booted. bootTime is how long the failed process lived.
	bootFailure error
	bootTime    time.Duration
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
	return &Resident{shell: shell, maxJobs: maxJobs, wake: make(chan struct{}, 1)}, nil
}

// Handle is a [jobs.Handler].
func (r *Resident) Handle(ctx context.Context, j *jobs.Job[[]byte]) error {
	// Without this check, a job whose timeout is too short for it to begin would be released for ever.
	if err := context.Cause(ctx); err != nil {
		return err
	}
	line := lineOf(j)
	for {
		p, err := r.take(ctx)
		if err != nil {
			return &dispatch.Verdict{Action: dispatch.Release, Err: err}
		}
		hadAnswered, t := p.hasAnswered(), &turn{process: p, job: j}
		a, err := t.run(ctx, &line)
		r.giveBack(p, hadAnswered, a.isLast, err)
		switch {
		case errors.Is(err, errUnread): // the process could not boot, or chose to exit after its last job
			continue
		case err != nil:
			return releaseIfStopped(ctx, err)
		case t.halt != nil:
			return t.halt
		case a.outcome == "done" && a.result != nil:
			return jobs.SetResult(ctx, a.result)
		}
		return a.verdict(j)
	}
}

// Ready returns why the command fails to start, unless an older process still works.
func (r *Resident) Ready() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bootFailure == nil || r.busy > 0 || slices.ContainsFunc(r.idle, (*process).hasAnswered) {
		return nil
	}
	return r.bootFailure
}

// take returns the process that was used last, or a new one.
func (r *Resident) take(ctx context.Context) (*process, error) {
	for {
		if err := cmp.Or(context.Cause(ctx), r.Ready()); err != nil {
			return nil, err
		}
		r.mu.Lock()
		var p *process
		if n := len(r.idle); n > 0 {
			p, r.idle = r.idle[n-1], r.idle[:n-1]
		}
		usable := p != nil && p.isQuiet()
		if usable && p.hasAnswered() {
			r.busy++
		}
		pause := time.Until(r.startAt)
		r.mu.Unlock()

		switch {
		case usable:
			return p, nil
		case p != nil:
			r.running.Go(func() { p.end(0) })
		case pause <= 0:
			return startProcess(r.shell), nil
		case !wait.Sleep(ctx, min(pause, minRestart), nil):
			return nil, context.Cause(ctx)
		}
	}
}

// giveBack takes a process back after a job. err is the error of [turn.run], which has ended the
// process unless err is nil.
func (r *Resident) giveBack(p *process, hadAnswered, isLast bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if hadAnswered {
		r.busy--
	}
	switch {
	case err == nil && (isLast || p.jobs == r.maxJobs || p.started.Before(r.reloadedAt)):
		r.running.Go(func() { p.end(exitGrace) })
	case err == nil:
		r.idle = append(r.idle, p)
	case !hadAnswered:
		r.noteFailedStart(p, errors.Is(err, errUnread))
	}
	if err == nil && !hadAnswered {
		r.failedStarts, r.startAt, r.bootFailure = 0, time.Time{}, nil
	}
	if r.bootFailure != nil {
		wait.Signal(r.wake)
	}
}

// noteFailedStart delays the next start. The caller holds r.mu.
func (r *Resident) noteFailedStart(p *process, readNoJob bool) {
	if !time.Now().Before(r.startAt) {
		r.failedStarts++
		r.startAt = time.Now().Add(wait.Doubling(minRestart, maxRestart, r.failedStarts))
	}
	if readNoJob && !p.started.Before(r.reloadedAt) {
		r.bootFailure, r.bootTime = p.bootError(), time.Since(p.started)
	}
}

// Reload ends each process once it has finished its job, so that later jobs get new processes.
func (r *Resident) Reload() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reloadedAt, r.failedStarts, r.startAt = time.Now(), 0, time.Time{}
	r.endIdle()
	wait.Signal(r.wake)
}

func (r *Resident) endIdle() {
	for _, p := range r.idle {
		r.running.Go(func() { p.end(exitGrace) })
	}
	r.idle = nil
}

// Close ends the processes. Call it once the pool has stopped, and Run has returned.
func (r *Resident) Close() {
	r.mu.Lock()
	r.endIdle()
	r.mu.Unlock()
	r.running.Wait()
}

// Run finds out whether the command boots, without waiting for a job, until ctx ends. It starts a
// process at once, after a reload, and again and again while the command fails to start.
func (r *Resident) Run(ctx context.Context) {
	for ctx.Err() == nil {
		p, pause := r.startIfNone()
		if p == nil {
			wait.Sleep(ctx, pause, r.wake)
		} else {
			r.watch(ctx, p)
		}
	}
}

// startIfNone starts an idle process, unless the command is known to work or the next start is
// delayed. In those cases it returns how long to wait.
func (r *Resident) startIfNone() (p *process, pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch pause = time.Until(r.startAt); {
	case r.bootFailure == nil && r.probedAt.After(r.reloadedAt), slices.ContainsFunc(r.idle, (*process).hasAnswered):
		return nil, time.Hour
	case pause > 0:
		return nil, pause
	}
	p = startProcess(r.shell)
	r.idle, r.probedAt = append(r.idle, p), p.started
	return p, 0
}

// watch returns when a new process has ended or been taken. If a job takes the process, giveBack
// records whether it booted.
func (r *Resident) watch(ctx context.Context, p *process) {
	r.mu.Lock()
	booted := time.After(max(minBoot, 2*r.bootTime))
	r.mu.Unlock()
	for hasBooted, hasExited := false, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-booted:
			hasBooted = true
		case <-p.saidReady:
			hasBooted = true
		case <-p.exited:
			hasExited = true
		}
		if !r.noteWatched(p, hasBooted, hasExited) {
			return
		}
	}
}

// noteWatched records what watch has seen. It reports whether the process is still running, and
// waiting for its first job.
func (r *Resident) noteWatched(p *process, hasBooted, hasExited bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.idle, p)
	switch {
	case i < 0 || p.hasAnswered():
		return false
	case hasExited:
		r.idle = slices.Delete(r.idle, i, i+1)
		r.running.Go(func() { p.end(0) })
		if p.exit != nil || !hasBooted { // otherwise it chose to exit for lack of work
			r.noteFailedStart(p, true)
		}
	case hasBooted:
		r.bootFailure = nil
	}
	return !hasExited
}
