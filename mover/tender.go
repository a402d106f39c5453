package mover

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/internal/alarm"
)

// pollEvery covers a lost wake-up. place.lua counts on it, and sends none for a
// job that is due in twice this time or later.
const pollEvery = time.Second

// A tender does the leader's work for one queue.
type tender struct {
	*mover
	queue *store.Queue
	wake  <-chan struct{}

	failingSince atomic.Pointer[time.Time]
}

func (t *tender) failingFor() time.Duration {
	if since := t.failingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

func (t *tender) run(ctx context.Context) {
	outages := t.store.Outages
	moving, sweeping := fmt.Sprintf("move the queue %q", t.queue.Name), fmt.Sprintf("sweep the queue %q", t.queue.Name)
	defer outages.Forget(moving)
	defer outages.Forget(sweeping)
	clock := newCronClock(t)
	defer outages.Forget(clock.task)

	var (
		backoff   wait.Backoff
		nextSweep time.Time
	)
	for wakeAt := time.Now(); alarm.SleepUntil(ctx, wakeAt, t.wake); {
		// Sleeping is by the host's clock, but only Redis's decides what is due.
		next, err := t.move(ctx)
		outages.Note(moving, err)
		now := time.Now()
		if err != nil {
			wakeAt = now.Add(backoff.Next())
		} else {
			backoff.Reset()
			wakeAt = now.Add(min(orPoll(next.Job), clock.attend(ctx, next.Tick)))
		}
		if conn.Unavailable(err) {
			continue
		}
		if !now.Before(nextSweep) {
			more, err := t.sweep(ctx)
			outages.Note(sweeping, err)
			if !more {
				nextSweep = now.Add(t.sweepEvery())
			}
		}
		if nextSweep.Before(wakeAt) {
			wakeAt = nextSweep
		}
	}
}

// move makes a batch of due jobs ready.
func (t *tender) move(ctx context.Context) (store.Upcoming, error) {
	_, next, err := t.queue.Move(ctx)
	if err != nil {
		now := time.Now()
		t.failingSince.CompareAndSwap(nil, &now)
		return next, err
	}
	t.failingSince.Store(nil)
	return next, nil
}

// orPoll returns how long to sleep for something that is d away, or never comes if d is negative.
func orPoll(d time.Duration) time.Duration {
	if d < 0 {
		return pollEvery
	}
	return min(d, pollEvery)
}

func (t *tender) sweepEvery() time.Duration { return min(pollEvery, t.lease/3) }

// sweep recovers the jobs of dead pools and trims, and reports whether there is more to trim.
func (t *tender) sweep(ctx context.Context) (more bool, err error) {
	swept, err := t.queue.Sweep(ctx, 2*t.sweepEvery(), t.keep)
	if err != nil {
		return false, err
	}
	if swept.Trimmed > 0 {
		t.store.Log.WithFields(logrus.Fields{"queue": t.queue.Name, "jobs": swept.Trimmed}).Warn("deleted dead jobs that were past the limit of age or number")
		t.events.Add(jobs.Event{Type: jobs.EventTrimmed, Ref: jobs.Ref{Queue: t.queue.Name}, Count: swept.Trimmed})
	}
	for _, pool := range swept.Expired {
		err = errors.Join(err, t.recover(ctx, pool))
	}
	return swept.More, err
}

func (t *tender) recover(ctx context.Context, pool string) error {
	moved, err := t.queue.Recover(ctx, pool)
	if len(moved) == 0 {
		return err
	}
	log := t.store.Log.WithFields(logrus.Fields{"queue": t.queue.Name, "worker": pool})
	log.WithField("jobs", len(moved)).Warn("recovered the jobs of a worker whose lease is over")
	for _, m := range moved {
		e := jobs.Event{Type: jobs.EventRecovered, Ref: jobs.Ref{Queue: t.queue.Name, Kind: m.Kind, Key: m.Key}, Due: m.Due, Worker: pool}
		if e.Err = m.Death(); e.Err != nil {
			e.Type = jobs.EventDead
			log.WithFields(logrus.Fields{"kind": m.Kind, "key": m.Key}).WithError(e.Err).Error("the job is dead")
		}
		t.events.Add(e)
	}
	return err
}
