package pool

import (
	"time"

	"github.com/dueq-go/dueq/pool/internal/budget"
)

// This file is the feeder's side of Config.Total. A pool without one has no shares.

// probeSize is the most workers that a queue asks for until it is seen to have a backlog.
// They wait while it claims, and others may have work for them.
const probeSize = 2

// updateShare tells the budget what the queue uses and needs, and notes what it was given.
func (f *feeder) updateShare(now time.Time) {
	if f.share == nil {
		return
	}
	d := budget.Demand{InUse: f.active + f.asked, Busy: f.maybeReady && !f.claimAt.After(now) && !f.stop.begun()}
	if d.Busy || f.mustExchange || !now.Before(f.renewAt) {
		d.Wants = f.room()
	}
	if !f.hasBacklog {
		d.Wants = min(d.Wants, probeSize)
	}
	f.spare = f.share.Update(d, now)
}

// mayClaim reports whether there is a worker for another job.
func (f *feeder) mayClaim() bool { return f.room() > 0 && (f.share == nil || f.spare > 0) }

// takeWorkers returns how many jobs the next exchange claims.
func (f *feeder) takeWorkers() int {
	n := min(f.room(), f.claimSize())
	if f.share == nil {
		return n
	}
	return f.share.Take(n)
}
