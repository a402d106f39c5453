package jobs

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/timetext"
)

// Pause lets none of a queue's jobs start, on any worker, until [Client.Resume].
// Scheduling goes on, and handlers that are running finish.
func (c *Client) Pause(ctx context.Context, queue string) error {
	return c.changeQueue(queue, func(q *store.Queue) error { return q.Pause(ctx, store.Forever) })
}

// PauseFor is [Client.Pause] for a set time. It never shortens a pause under
// way, so a handler whose gateway answers 429 can call it and return [Snooze].
// That job then goes to the back of the queue, unless it is [Ordered].
func (c *Client) PauseFor(ctx context.Context, queue string, d time.Duration) error {
	return c.changeQueue(queue, func(q *store.Queue) error {
		if err := checkPause(d); err != nil {
			return err
		}
		return q.Pause(ctx, store.When{In: d})
	})
}

func checkPause(d time.Duration) error {
	if d < 0 {
		return record.Invalid("the pause is %s long: give a positive time", d)
	}
	return nil
}

// Resume ends a queue's pause, if it has one.
func (c *Client) Resume(ctx context.Context, queue string) error {
	return c.changeQueue(queue, func(q *store.Queue) error { return q.Resume(ctx) })
}

// A Rate limits how fast a queue's jobs start, on all workers together. In any
// span of time no more start than the rate allows, rounded up, plus the burst.
// Retries count as starts. The zero Rate is no limit.
type Rate struct {
	Starts int
	Per    time.Duration
	// Burst is how many may start at once after a lull. The default, 10 ms of the
	// rate and at least 1, spreads starts evenly. Less leaves a part of the rate unused.
	Burst int
}

// ParseRate reads a number of starts per s, m, h, d or a duration: "100/s", "5/10m".
func ParseRate(text string) (Rate, error) {
	number, unit, _ := strings.Cut(text, "/")
	starts, err := strconv.Atoi(number)
	per, ok := store.RateUnits[unit]
	if !ok && err == nil {
		per, err = timetext.ParseDuration(unit)
	}
	if err != nil || starts < 1 || per <= 0 {
		return Rate{}, record.Invalid("cannot read the rate %q: give a whole number per s, m, h, d or a duration, as in 100/s or 5/10m", text)
	}
	return Rate{Starts: starts, Per: per}, nil
}

// String returns the rate, without its burst, as [ParseRate] reads it.
func (r Rate) String() string { return store.Rate(r).String() }

// SetRate sets a queue's rate limit, or removes it if r is zero. Setting the
// same again, as every replica may at start-up, changes nothing.
func (c *Client) SetRate(ctx context.Context, queue string, r Rate) error {
	return c.changeQueue(queue, func(q *store.Queue) error { return q.SetRate(ctx, store.Rate(r)) })
}

// SetConcurrency limits how many of a queue's jobs are processing at once, on
// all workers together, or removes the limit if n is 0. The jobs of a worker that
// has died count until they are recovered.
func (c *Client) SetConcurrency(ctx context.Context, queue string, n int) error {
	return c.changeQueue(queue, func(q *store.Queue) error { return q.SetConcurrency(ctx, n) })
}

func (c *Client) changeQueue(name string, change func(*store.Queue) error) error {
	q, err := c.queue(name)
	if err == nil {
		err = change(q)
	}
	if err != nil {
		return changeError(err)
	}
	return nil
}
