package leader

import (
	"context"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/wait"
)

// A campaign is the state of one Run.
type campaign struct {
	*Candidate
	lock    lock
	lead    func(context.Context) error
	outages *report.Outages
	wake    chan struct{}

	term         *term    // nil while following
	leading      bool     // as last announced
	longest      sighting // the longest remaining lease seen for the present owner
	standingBy   sync.Once
	failingSince time.Time
	backoff      wait.Backoff
}

// tryLock takes or renews the lock once, and returns the time until the next try.
func (r *campaign) tryLock(ctx context.Context) time.Duration {
	lease, requested := r.cfg.Lease, time.Now()
	seen, err := r.lock.take(ctx, r.longest)
	r.outages.Note("reach the lock", err)
	if r.term.expired() {
		r.follow()
	}
	if err != nil {
		r.heldSince.Store(nil)
		if r.failingSince.IsZero() {
			r.failingSince = requested
		}
		if r.cfg.FailOpen && r.term == nil && time.Since(r.failingSince) >= lease && ctx.Err() == nil {
			r.term = startTerm(ctx, r.lead, r.wake)
		}
		return min(r.backoff.Next(), lease/3)
	}
	r.failingSince = time.Time{}
	r.backoff.Reset()
	// Remembering the sighting lets take shorten another candidate's lock. That can make two
	// leaders, so it is done only with FailOpen, whose work allows two.
	if r.cfg.FailOpen && (seen.owner != r.longest.owner || seen.left > r.longest.left) {
		r.longest = seen
	}
	if seen.owner != r.id {
		r.standingBy.Do(func() { r.log.WithField("holder", seen.owner).Info("standing by, since another process has the lock") })
		r.follow()
		return min(seen.left+time.Millisecond, lease/3)
	}
	if !r.cfg.FailOpen && time.Since(requested) >= lease {
		// The answer is older than the lease, so another candidate may have the lock by now.
		r.follow()
		return 0
	}
	r.heldSince.CompareAndSwap(nil, &requested)
	r.announce(true)
	if r.term == nil {
		r.term = startTerm(ctx, r.lead, r.wake)
	}
	if !r.cfg.FailOpen {
		// The term's lease is counted from before the request, so the term ends before the lock
		// expires.
		r.term.endAt(requested.Add(lease))
	}
	return lease / 3
}

// follow ends the term, if there is one.
func (r *campaign) follow() {
	r.heldSince.Store(nil)
	r.term.end()
	r.term = nil
	r.announce(false)
}

// resign ends the term and then releases the lock. It does so even when following, since a call of
// take whose reply was lost may have won the lock.
func (r *campaign) resign(ctx context.Context) {
	r.follow()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := r.lock.release(ctx); err != nil {
		r.log.WithError(err).Debug("cannot release the lock; it ends with its lease")
	}
}

func (r *campaign) announce(leading bool) {
	if r.leading == leading {
		return
	}
	r.leading = leading
	if leading {
		r.log.Info("leading")
	} else {
		r.log.Info("no longer leading")
	}
	if r.cfg.OnChange != nil {
		r.cfg.OnChange(leading)
	}
}
