package pool

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// leaveTimeout bounds the last calls, so that a stop ends on time while Redis is unreachable.
const leaveTimeout = time.Second

// stopping is the state of a pool's stop. Claims end at once. At cancelAt the handlers' contexts
// are cancelled. At endAt the pool returns, even if handlers are still running.
type stopping struct {
	asked, aborted  <-chan struct{} // nil once seen
	cancelAt, endAt time.Time
	cancelled       bool
}

func (s *stopping) begun() bool { return !s.endAt.IsZero() }

// next returns when the stop enters its next phase, or zero if no stop has begun.
func (s *stopping) next() time.Time {
	if s.cancelled {
		return s.endAt
	}
	return s.cancelAt
}

func (s *stopping) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if !s.begun() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, s.endAt)
}

func (s *stopping) cancelBy(t time.Time) {
	s.cancelAt = wait.Earliest(t, s.cancelAt)
	s.endAt = s.cancelAt.Add(cancelGrace)
}

// advanceStop moves a stop on to the phase that is due, and reports whether the feeder should end.
func (f *feeder) advanceStop(now time.Time) bool {
	s := &f.stop
	select {
	case <-s.asked:
		s.asked = nil
		s.cancelBy(now.Add(f.cfg.DrainTimeout))
		if f.backlog.limitedFor > 0 {
			// This may be the pool that waits for the rate limit's next token. An exchange passes
			// that duty to another pool.
			f.calls.renewAt = now
		}
	case <-s.aborted:
		s.aborted = nil
		s.cancelBy(now)
	default:
	}
	if !s.begun() {
		return false
	}
	if !s.cancelled && !now.Before(s.cancelAt) {
		s.cancelled = true
		for _, j := range f.claimed.running() {
			j.Stop()
		}
	}
	unfinished := f.workers.busy + len(f.overruns.running) + f.calls.pending + len(f.claimed.loads) + len(f.claimed.finished)
	return unfinished == 0 || !now.Before(s.endAt)
}

// leave acknowledges the jobs whose handlers have returned. If no handler is still running, it then
// removes the pool from the queue.
func (f *feeder) leave(detached context.Context) {
	ctx, cancel := context.WithTimeout(detached, leaveTimeout)
	defer cancel()
	for _, j := range f.claimed.running() {
		f.replaceWorker(j)
	}
	for f.workers.busy > 0 { // these handlers have just returned
		j := <-f.workers.done
		f.releaseWorker(j)
		f.handlerReturned(j)
	}
	f.collectOverruns()

	var err error
	for f.calls.pending > 0 && err == nil {
		select {
		case e := <-f.calls.answered:
			err = f.complete(ctx, e)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	for len(f.claimed.finished) > 0 && err == nil {
		err = f.exchange(ctx)
	}
	if n := len(f.claimed.byTicket); err == nil && n > 0 {
		f.log.WithField("jobs", n).Warn("stopping while handlers still run; they keep their jobs until they return, or this process has ended")
		go f.keepLeaseAfterStop(detached)
	} else if err == nil {
		err = f.member.Leave(ctx)
	}
	if err != nil {
		f.log.WithError(err).WithField("jobs", len(f.claimed.byTicket)).Warn("stopping without having told Redis; its jobs will be recovered and run again")
	}
}
