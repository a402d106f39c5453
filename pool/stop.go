package pool

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// leaveTimeout bounds the last calls, so that a stop ends on time while Redis is away.
const leaveTimeout = time.Second

// stopping is how far a stop has come. Claims end at once; at cancelAt the
// handlers are cancelled; at endAt the pool ends without those that remain.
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

func (s *stopping) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if !s.begun() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, s.endAt)
}

func (s *stopping) cancelBy(t time.Time) {
	s.cancelAt = wait.Earliest(t, s.cancelAt)
	s.endAt = s.cancelAt.Add(grace)
}

// advanceStop moves a stop on to the phase that is due, and reports whether the feeder should end.
func (f *feeder) advanceStop(now time.Time) bool {
	s := &f.stop
	select {
	case <-s.asked:
		s.asked = nil
		s.cancelBy(now.Add(f.cfg.DrainTimeout))
		if f.backlog.limitedFor > 0 {
			f.calls.renewAt = now // this may be the pool that waits for the rate limit's next token, and it must pass that duty to another pool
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
		for _, h := range f.claimed.running() {
			h.Stop()
		}
	}
	return f.workers.busy+len(f.overruns.running) == 0 && f.calls.pending+len(f.claimed.loads) == 0 && len(f.claimed.finished) == 0 || !now.Before(s.endAt)
}

// leave gives back the jobs whose handlers no longer run.
func (f *feeder) leave(lasting context.Context) {
	ctx, cancel := context.WithTimeout(lasting, leaveTimeout)
	defer cancel()
	for _, h := range f.claimed.running() {
		f.replaceWorker(h)
	}
	for f.workers.busy > 0 { // these handlers have just returned
		h := <-f.workers.done
		f.freeWorker(h)
		f.handlerReturned(h)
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
		go f.outlast(lasting)
	} else if err == nil {
		err = f.member.Leave(ctx)
	}
	if err != nil {
		f.log.WithError(err).WithField("jobs", len(f.claimed.byTicket)).Warn("stopping without having told Redis; its jobs will be recovered and run again")
	}
}
