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

// A queueLoop does the leader's work for one queue.
type queueLoop struct {
	*mover
	queue *store.Queue
	wake  <-chan struct{}

	failingSince atomic.Pointer[time.Time]
}

func (l *queueLoop) failingFor() time.Duration {
	if since := l.failingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

func (l *queueLoop) run(ctx context.Context) {
	outages := l.store.Outages
	moving, sweeping := fmt.Sprintf("move the queue %q", l.queue.Name), fmt.Sprintf("sweep the queue %q", l.queue.Name)
	defer outages.Forget(moving)
	defer outages.Forget(sweeping)
	clock := newCronClock(l)
	defer outages.Forget(clock.task)

	var (
		backoff   wait.Backoff
		nextSweep time.Time
	)
	for wakeAt := time.Now(); alarm.SleepUntil(ctx, wakeAt, l.wake); {
		// Sleeping is by the host's clock, but only Redis's decides what is due.
		next, err := l.move(ctx)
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
			more, err := l.sweep(ctx)
			outages.Note(sweeping, err)
			if !more {
				nextSweep = now.Add(l.sweepEvery())
			}
		}
		if nextSweep.Before(wakeAt) {
			wakeAt = nextSweep
		}
	}
}

// move makes a batch of due jobs ready.
func (l *queueLoop) move(ctx context.Context) (store.Upcoming, error) {
	_, next, err := l.queue.Move(ctx)
	if err != nil {
		now := time.Now()
		l.failingSince.CompareAndSwap(nil, &now)
		return next, err
	}
	l.failingSince.Store(nil)
	return next, nil
}

// orPoll returns how long to sleep for something that is d away, or never comes if d is negative.
func orPoll(d time.Duration) time.Duration {
	if d < 0 {
		return store.MoverPoll
	}
	return min(d, store.MoverPoll)
}

func (l *queueLoop) sweepEvery() time.Duration { return min(store.MoverPoll, l.lease/3) }

// sweep recovers the jobs of dead pools and trims, and reports whether there is more to trim.
func (l *queueLoop) sweep(ctx context.Context) (more bool, err error) {
	swept, err := l.queue.Sweep(ctx, 2*l.sweepEvery(), l.keep)
	if err != nil {
		return false, err
	}
	if swept.Trimmed > 0 {
		l.store.Log.WithFields(logrus.Fields{"queue": l.queue.Name, "jobs": swept.Trimmed}).Warn("deleted dead jobs that were past the limit of age or number")
		l.events.Add(jobs.Event{Type: jobs.EventTrimmed, Ref: jobs.Ref{Queue: l.queue.Name}, Count: swept.Trimmed})
	}
	for _, pool := range swept.Expired {
		err = errors.Join(err, l.recover(ctx, pool))
	}
	return swept.More, err
}

func (l *queueLoop) recover(ctx context.Context, pool string) error {
	moved, err := l.queue.Recover(ctx, pool)
	if len(moved) == 0 {
		return err
	}
	log := l.store.Log.WithFields(logrus.Fields{"queue": l.queue.Name, "worker": pool})
	log.WithField("jobs", len(moved)).Warn("recovered the jobs of a worker whose lease is over")
	for _, m := range moved {
		e := jobs.Event{Type: jobs.EventRecovered, Ref: jobs.Ref{Queue: l.queue.Name, Kind: m.Kind, Key: m.Key}, Due: m.Due, Worker: pool}
		if e.Err = m.Death(); e.Err != nil {
			e.Type = jobs.EventDead
			log.WithFields(logrus.Fields{"kind": m.Kind, "key": m.Key}).WithError(e.Err).Error("the job is dead")
		}
		l.events.Add(e)
	}
	return err
}
