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
func (c *campaign) tryLock(ctx context.Context) time.Duration {
	lease, requested := c.cfg.Lease, time.Now()
	seen, err := c.lock.take(ctx, c.longest)
	c.outages.Note("reach the lock", err)
	if c.term.expired() {
		c.follow()
	}
	if err != nil {
		c.heldSince.Store(nil)
		if c.failingSince.IsZero() {
			c.failingSince = requested
		}
		if c.cfg.FailOpen && c.term == nil && time.Since(c.failingSince) >= lease && ctx.Err() == nil {
			c.term = startTerm(ctx, c.lead, c.wake)
		}
		return min(c.backoff.Next(), lease/3)
	}
	c.failingSince = time.Time{}
	c.backoff.Reset()
	// Remembering the sighting lets take shorten another candidate's lock. That can make two
	// leaders, so it is done only with FailOpen, whose work allows two.
	if c.cfg.FailOpen && (seen.owner != c.longest.owner || seen.left > c.longest.left) {
		c.longest = seen
	}
	if seen.owner != c.id {
		c.standingBy.Do(func() { c.log.WithField("holder", seen.owner).Info("standing by, since another process has the lock") })
		c.follow()
		return min(seen.left+time.Millisecond, lease/3)
	}
	if !c.cfg.FailOpen && time.Since(requested) >= lease {
		// The answer is older than the lease, so another candidate may have the lock by now.
		c.follow()
		return 0
	}
	c.heldSince.CompareAndSwap(nil, &requested)
	c.announce(true)
	if c.term == nil {
		c.term = startTerm(ctx, c.lead, c.wake)
	}
	if !c.cfg.FailOpen {
		// The term's lease is counted from before the request, so the term ends before the lock
		// expires.
		c.term.endAt(requested.Add(lease))
	}
	return lease / 3
}

// follow ends the term, if there is one.
func (c *campaign) follow() {
	c.heldSince.Store(nil)
	c.term.end()
	c.term = nil
	c.announce(false)
}

// resign ends the term and then releases the lock. It does so even when following, since a call of
// take whose reply was lost may have won the lock.
func (c *campaign) resign(ctx context.Context) {
	c.follow()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := c.lock.release(ctx); err != nil {
		c.log.WithError(err).Debug("cannot release the lock; it ends with its lease")
	}
}

func (c *campaign) announce(leading bool) {
	if c.leading == leading {
		return
	}
	c.leading = leading
	if leading {
		c.log.Info("leading")
	} else {
		c.log.Info("no longer leading")
	}
	if c.cfg.OnChange != nil {
		c.cfg.OnChange(leading)
	}
}
