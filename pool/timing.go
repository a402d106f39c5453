package pool

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// This file decides when the feeder calls Redis, and for how many jobs.

const (
	// linger is how long a finished job waits for others to share its call.
	linger = time.Millisecond
	// maxAckDelay is how long a job that succeeded waits for the next claim to carry its
	// acknowledgement, while no job is ready.
	maxAckDelay = 8 * time.Millisecond

	// With a backlog the workers are fed in two halves, so that Redis serves one half while the
	// other half runs. Below minOverlap workers, the extra calls cost more than the overlap saves.
	maxPending = 2
	minOverlap = 16
)

// callIfDue makes the call to Redis that is due now, if any, and reports whether it made a call.
func (f *feeder) callIfDue(ctx context.Context, now time.Time) bool {
	renew, reconcile := !now.Before(f.calls.renewAt), f.calls.mustReconcile || !now.Before(f.calls.reconcileAt)
	exchange := renew || !reconcile && f.shouldExchange(now)
	switch {
	case exchange && f.overlaps() && f.calls.pending < maxPending:
		f.calls.toSend <- f.prepare(false)
	case f.calls.pending > 0:
		return false
	case exchange:
		f.callRedis(ctx, f.exchange)
	case reconcile:
		f.callRedis(ctx, f.reconcile)
	default:
		return false
	}
	return true
}

// callRedis runs a function that calls Redis, within the deadline of a stop, and records its error.
func (f *feeder) callRedis(ctx context.Context, call func(context.Context) error) {
	ctx, cancel := f.stop.withDeadline(ctx)
	defer cancel()
	err := call(ctx)
	f.store.Outages.Note(f.task, err)
	f.calls.note(err)
}

// overlaps reports whether there is a backlog and the feeder claims for half its workers at a time,
// with two exchanges under way.
func (f *feeder) overlaps() bool {
	return f.workers.size >= minOverlap && f.backlog.maybeReady && !f.backlog.limited && !f.backlog.suspectsWait && !f.calls.mustReconcile && !f.stop.begun()
}

// claimSize returns the most jobs for one exchange.
func (f *feeder) claimSize() int {
	if f.overlaps() {
		return min((f.workers.size+1)/maxPending, store.MaxClaim)
	}
	return store.MaxClaim
}

func (f *feeder) shouldExchange(now time.Time) bool {
	switch {
	case f.calls.mustExchange:
		return true
	case len(f.claimed.finished) > 0:
		return !now.Before(f.ackAt())
	default:
		return f.mayClaim() && f.backlog.maybeReady && !now.Before(f.backlog.claimAt)
	}
}

// acksCanWait reports whether the finished jobs' acknowledgements may wait to be sent with the next
// claim. They may if all the jobs are plain and succeeded, unless a backlog, a limit or a stop is
// waiting on them.
func (f *feeder) acksCanWait() bool {
	return f.claimed.allPlainDone && !f.backlog.maybeReady && !f.backlog.limited && !f.stop.begun()
}

// ackAt returns when the finished jobs are to be acknowledged, unless an earlier claim carries
// their acknowledgements.
func (f *feeder) ackAt() time.Time {
	switch {
	case len(f.claimed.finished) >= store.MaxClaim, f.claimed.inEndedClaims >= f.claimSize():
		return f.claimed.finishedAt
	case f.acksCanWait():
		return f.claimed.finishedAt.Add(maxAckDelay)
	case f.workers.busy > 0:
		return f.claimed.finishedAt.Add(linger)
	default:
		return f.claimed.finishedAt
	}
}

// acksToSend returns how many finished jobs the next exchange acknowledges, and moves those jobs to
// the front of the finished list.
func (f *feeder) acksToSend(now time.Time) int {
	waited, wholeClaim := now.Sub(f.claimed.finishedAt), f.claimed.inEndedClaims >= f.claimSize()
	frequent := now.Sub(f.calls.exchangedAt) < maxAckDelay/2 && waited < maxAckDelay/2
	switch {
	case f.acksCanWait() && frequent && len(f.claimed.finished) < store.MaxClaim && !wholeClaim:
		return 0 // claims come so often that a later claim will carry these acknowledgements, and more
	case f.overlaps() && wholeClaim && waited < linger:
		// Acknowledge only the claims that have ended. The other half of the workers has begun to
		// finish, and its claim will be acknowledged whole too.
		return f.claimed.endedClaimsFirst()
	default:
		return len(f.claimed.finished)
	}
}

// nextCall returns when a call is due, unless an event comes first.
func (f *feeder) nextCall(now time.Time) time.Time {
	if f.calls.retryAt.After(now) {
		return f.calls.retryAt
	}
	if f.calls.pending > 0 && (f.calls.pending == maxPending || !f.overlaps() || !now.Before(f.calls.reconcileAt)) {
		return now.Add(f.calls.renewEvery) // an answer comes first
	}
	next := wait.Earliest(f.calls.renewAt, f.calls.reconcileAt)
	if len(f.claimed.finished) > 0 {
		next = wait.Earliest(next, f.ackAt())
	}
	if f.freeWorkers() > 0 && f.backlog.maybeReady && f.backlog.claimAt.After(now) {
		// The ready list may have jobs that a limit keeps from starting, so BRPOPLPUSH would not
		// block.
		next = wait.Earliest(next, f.backlog.claimAt)
	}
	return next
}

// freeWorkers returns how many jobs the feeder may claim. It is 0 while the result of the last
// claim is unknown, since otherwise each lost reply would strand another batch of jobs. It is also
// 0 during a stop, while payloads load, while the hooks are behind, and while the handlers are not
// ready.
func (f *feeder) freeWorkers() int {
	if f.stop.begun() || f.calls.mustReconcile || len(f.claimed.loads) > 0 || f.events.Behind() || f.notReady != "" {
		return 0
	}
	return f.workers.size - f.workers.busy - f.workers.reserved
}
