package external

import (
	"context"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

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

// startIfNone starts an idle process if there is none that works. Otherwise it returns how long to wait.
func (r *Resident) startIfNone() (p *process, pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch pause = time.Until(r.startAt); {
	case r.bootFailure == nil && r.watched.After(r.reloaded), slices.ContainsFunc(r.idle, func(p *process) bool { return p.jobs > 0 }):
		return nil, time.Hour
	case pause > 0:
		return nil, pause
	}
	p = startProcess(r.shell)
	r.idle, r.watched = append(r.idle, p), p.started
	return p, 0
}

// watch returns when a new process has ended or been taken. Once a job has taken it, the job tells
// how it went.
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

// noteWatched reports whether the process is still running, and waiting for its first job.
func (r *Resident) noteWatched(p *process, hasBooted, hasExited bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.idle, p)
	switch {
	case i < 0 || p.jobs > 0:
		return false
	case hasExited:
		r.idle = slices.Delete(r.idle, i, i+1)
		r.running.Go(func() { p.end(0) })
		if p.exit != nil || !hasBooted { // or else it chose to exit for lack of work
			r.noteFailedStart(p, true)
		}
	case hasBooted:
		r.bootFailure = nil
	}
	return !hasExited
}
