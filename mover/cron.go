package mover

import (
	"context"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// A cronClock fires the recurring jobs of a queueLoop's queue.
type cronClock struct {
	*queueLoop
	task    string // its name in the log of outages
	backoff wait.Backoff
	retryAt time.Time
}

func newCronClock(t *queueLoop) *cronClock {
	return &cronClock{queueLoop: t, task: fmt.Sprintf("fire the recurring jobs of the queue %q", t.queue.Name)}
}

// grace is longer than a change of leader takes. A tick that is later than this
// was missed in downtime.
func (c *cronClock) grace() time.Duration { return c.lease + 2*store.MoverPoll }

// attend fires what is due, given the time until the next tick, and returns how long it can sleep.
func (c *cronClock) attend(ctx context.Context, untilTick time.Duration) time.Duration {
	if untilTick != 0 {
		return orPoll(untilTick)
	}
	if wait := time.Until(c.retryAt); wait > 0 {
		return wait
	}
	ticks, err := c.queue.FireCrons(ctx, c.grace())
	c.store.Outages.Note(c.task, err)
	for _, tick := range ticks {
		log := c.store.Log.WithFields(logrus.Fields{"queue": c.queue.Name, "cron": tick.Name, "tick": tick.At.UTC().Format(time.RFC3339)})
		switch {
		case tick.Missed && tick.Skipped:
			log.Warn("skipped the ticks that passed while no mover ran")
		case tick.Missed:
			log.Warn("fired one job for the ticks that passed while no mover ran")
		case tick.Skipped:
			log.Info("skipped a tick, because its last job is unfinished")
		}
	}
	if err == nil || len(ticks) > 0 {
		c.backoff.Reset()
		return 0
	}
	wait := c.backoff.Next()
	c.retryAt = time.Now().Add(wait)
	return wait
}
