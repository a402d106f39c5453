package pool

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
)

// This file decides when the feeder calls Redis, and for how many jobs.

const (
	// linger is how long a finished job waits for others to share its call.
	linger = time.Millisecond
	// rideWithin is how long one that is done waits to ride on the next claim, while nothing is ready.
	rideWithin = 8 * time.Millisecond

	// With a backlog the workers are fed in two halves, so that Redis serves one
	// while the other runs. Below minOverlap workers the extra calls cost more than that saves.
	maxPending = 2
	minOverlap = 16
)

// call makes the call to Redis that is needed now, and reports whether there was one.
func (f *feeder) call(ctx context.Context, now time.Time) bool {
	renew, reconcile := !now.Before(f.renewAt), f.mustReconcile || !now.Before(f.reconcileAt)
	exchange := renew || !reconcile && f.shouldExchange(now)
	switch {
	case exchange && f.overlaps() && f.pending < maxPending:
		f.toSend <- f.prepare()
	case f.pending > 0:
		return false
	case exchange:
		f.attempt(ctx, f.exchange)
	case reconcile:
		f.attempt(ctx, f.reconcile)
	default:
		return false
	}
	return true
}

// attempt takes a step that calls Redis. After a failure the feeder pauses, renews its lease and reconciles.
func (f *feeder) attempt(ctx context.Context, step func(context.Context) error) {
	ctx, cancel := f.stop.bound(ctx)
	defer cancel()
	err := step(ctx)
	f.store.Outages.Note(f.task, err)
	if err == nil {
		f.backoff.Reset()
		return
	}
	now := time.Now()
	f.retryAt, f.renewAt, f.mustReconcile = now.Add(min(f.backoff.Next(), f.renewEvery())), now, true
}

// overlaps reports whether there is a backlog that the pool takes in halves.
func (f *feeder) overlaps() bool {
	return f.size >= minOverlap && f.maybeReady && !f.limited && !f.suspectsWait && !f.mustReconcile && !f.stop.begun()
}

// claimSize returns the most jobs for one exchange.
func (f *feeder) claimSize() int {
	if f.overlaps() {
		return min((f.size+1)/maxPending, store.MaxClaim)
	}
	return store.MaxClaim
}

func (f *feeder) shouldExchange(now time.Time) bool {
	switch {
	case f.mustExchange:
		return true
	case len(f.finished) > 0:
		return !now.Before(f.ackAt())
	default:
		return f.mayClaim() && f.maybeReady && !now.Before(f.claimAt)
	}
}

// canRide reports whether the finished jobs may wait for a claim. Nothing waits
// for a job that is done, unless that is a backlog, a limit, a stop or a test.
func (f *feeder) canRide() bool {
	return f.allDone && !f.maybeReady && !f.limited && !f.stop.begun() && *hidden.Open(&f.cfg) == nil
}

// ackAt returns when the finished jobs are to be acknowledged, unless a claim takes them along before.
func (f *feeder) ackAt() time.Time {
	switch {
	case len(f.finished) >= store.MaxClaim, f.inEndedClaims >= f.claimSize():
		return f.finishedAt
	case f.canRide():
		return f.finishedAt.Add(rideWithin)
	case f.active > 0:
		return f.finishedAt.Add(linger)
	default:
		return f.finishedAt
	}
}

// acksToSend returns how many of the finished jobs an exchange takes along, and puts those first.
func (f *feeder) acksToSend(now time.Time) int {
	waited := now.Sub(f.finishedAt)
	switch {
	case f.canRide() && now.Sub(f.exchangedAt) < rideWithin/2 && waited < rideWithin/2 && len(f.finished) < store.MaxClaim && f.inEndedClaims < f.claimSize():
		return 0 // claims come so often that a later one will take these, and more
	case f.overlaps() && f.inEndedClaims >= f.claimSize() && waited < linger:
		// The other half has begun to finish, and will be acknowledged whole too.
		n := 0
		for i, h := range f.finished {
			if h.claim == nil || h.claim.running == 0 {
				f.finished[n], f.finished[i] = h, f.finished[n]
				n++
			}
		}
		return n
	default:
		return len(f.finished)
	}
}

// nextCall returns when a call is due, if nothing happens before.
func (f *feeder) nextCall(now time.Time) time.Time {
	if f.retryAt.After(now) {
		return f.retryAt
	}
	if f.pending > 0 && (f.pending == maxPending || !f.overlaps() || !now.Before(f.reconcileAt)) {
		return now.Add(f.renewEvery()) // an answer comes first
	}
	next := earliest(f.renewAt, f.reconcileAt)
	if len(f.finished) > 0 {
		next = earliest(next, f.ackAt())
	}
	if f.room() > 0 && f.maybeReady && f.claimAt.After(now) {
		next = earliest(next, f.claimAt) // ready may be full, so BRPOPLPUSH would not wait
	}
	return next
}

// room returns how many jobs to claim. While it is unknown what the last claim
// took that is none, or each lost reply would strand another batch.
func (f *feeder) room() int {
	if f.stop.begun() || f.mustReconcile || len(f.loads) > 0 || f.events.Behind() {
		return 0
	}
	return f.size - f.active - f.asked
}
