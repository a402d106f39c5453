package jobs

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/store"
)

// Pause stops a queue's jobs from starting, on all workers, until [Client.Resume]. Jobs can still
// be scheduled, and running handlers are not interrupted.
func (c *Client) Pause(ctx context.Context, queue string) error {
	return c.changeFlow(ctx, queue, store.FlowChange{PauseUntil: &store.Forever})
}

// PauseFor is [Client.Pause] for a set time. It never shortens an existing pause, so a handler
// whose gateway answers 429 can call it and return [Snooze]. That job then goes to the back of the
// queue, unless it is [Ordered].
func (c *Client) PauseFor(ctx context.Context, queue string, d time.Duration) error {
	return c.changeFlow(ctx, queue, store.FlowChange{PauseUntil: &store.When{In: d}})
}

// Resume ends a queue's pause, if it has one.
func (c *Client) Resume(ctx context.Context, queue string) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Resume: true})
}

// A Rate limits how fast a queue's jobs start, on all workers together. In any span of time no more
// jobs start than the rate allows, rounded up, plus the burst. Retries count as starts. The zero
// Rate is no limit.
type Rate struct {
	Starts int
	Per    time.Duration
	// Burst is how many jobs may start at once after an idle period. The default spreads starts
	// evenly: it is the number of starts that the rate allows in 10 ms, and at least 1. A smaller
	// burst leaves part of the rate unused.
	Burst int
}

// SetRate sets a queue's rate limit, or removes it if r is zero. Setting the same rate again, as
// every replica of your application may at start-up, changes nothing.
func (c *Client) SetRate(ctx context.Context, queue string, r Rate) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Rate: (*store.Rate)(&r)})
}

// SetConcurrency limits how many of a queue's jobs are processing at once, on
// all workers together, or removes the limit if n is 0. The jobs of a worker that
// has died count until they are recovered.
func (c *Client) SetConcurrency(ctx context.Context, queue string, n int) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Concurrency: &n})
}

// SetCapacity limits how many of a queue's jobs are scheduled or ready, or removes the limit if n
// is 0. At the limit a new job is refused with [ErrQueueFull], and an outbox's rows wait. Retries,
// successors, the ticks of recurring jobs and restored jobs are never refused.
func (c *Client) SetCapacity(ctx context.Context, queue string, n int) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Capacity: &n})
}

// SetSlack lets a queue's jobs start up to d late, and never early, so that they share calls to
// Redis. The slack can be up to one second, and 0 removes it.
func (c *Client) SetSlack(ctx context.Context, queue string, d time.Duration) error {
	return c.changeFlow(ctx, queue, store.FlowChange{Slack: &d})
}

func (c *Client) changeFlow(ctx context.Context, queue string, to store.FlowChange) error {
	q, err := c.queue(queue)
	if err != nil {
		return changeError(err)
	}
	return changeError(q.ChangeFlow(ctx, to))
}

// ErrQueueInUse means that a queue cannot be removed, because it has jobs, recurring jobs,
// workers, or a kind that was renamed. The error also matches ErrNotStored.
var ErrQueueInUse = store.ErrQueueInUse

// RemoveQueue deletes an empty queue: its name, pause, limits, counters, results and history. Keys
// that [UniqueFor] reserves stay reserved. It reports whether there was such a queue. Using the
// name again starts a new queue.
func (c *Client) RemoveQueue(ctx context.Context, name string) (found bool, err error) {
	q, err := c.queue(name)
	if err == nil {
		found, err = q.Remove(ctx)
	}
	return found, changeError(err)
}
