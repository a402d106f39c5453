package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/store"
)

// QueueInfo is a queue at one instant.
type QueueInfo struct {
	Name string
	// Now is that instant, on Redis's clock.
	Now                                time.Time
	Scheduled, Ready, Processing, Dead int
	// Late is how long the oldest job that is due and has not started has waited.
	Late time.Duration
	// OldestRunning is how long the oldest processing job has run.
	OldestRunning time.Duration
	// NextDue is when the earliest scheduled job is due, or zero.
	NextDue time.Time
	// DueInMinute, DueInHour and DueInDay count the scheduled jobs due within that time.
	DueInMinute, DueInHour, DueInDay int
	// Workers counts the pools that have a lease on the queue.
	Workers int
	// Paused says that no job starts: until Resumes or, if that is zero, until [Client.Resume].
	Paused  bool
	Resumes time.Time
	// Rate and Concurrency are the queue's limits, or zero.
	Rate        Rate
	Concurrency int
	// Totals counts what has happened since the queue began. Done includes again.
	Totals map[EventType]int64
	// Err is why the queue could not be read. Only Name is set beside it.
	Err error
}

// Queue returns the state of one queue. A queue that was never used is empty.
func (c *Client) Queue(ctx context.Context, name string) (QueueInfo, error) {
	q, err := c.queue(name)
	if err != nil {
		return QueueInfo{}, err
	}
	info := queueInfo(ctx, q)
	return info, info.Err
}

// Queues returns the state of every queue, by name. A queue that cannot be read
// has its Err set, and does not hide the others.
func (c *Client) Queues(ctx context.Context) ([]QueueInfo, error) {
	return store.EachQueue(ctx, c.store(), func(q *store.Queue) ([]QueueInfo, error) { return []QueueInfo{queueInfo(ctx, q)}, nil })
}

func queueInfo(ctx context.Context, q *store.Queue) QueueInfo {
	s, err := q.Stats(ctx)
	if err != nil {
		return QueueInfo{Name: q.Name, Err: fmt.Errorf("read the queue %q: %w", q.Name, err)}
	}
	age := func(t time.Time) time.Duration {
		if t.IsZero() {
			return 0
		}
		return max(s.Now.Sub(t), 0)
	}
	info := QueueInfo{
		Name: q.Name, Now: s.Now, Scheduled: s.Scheduled, Ready: s.Ready, Processing: s.Processing, Dead: s.Dead,
		Late: max(age(s.NextDue), age(s.NextReadyDue)), OldestRunning: age(s.OldestStart), NextDue: s.NextDue,
		DueInMinute: s.DueInMinute, DueInHour: s.DueInHour, DueInDay: s.DueInDay,
		Paused: s.Flow.Paused, Resumes: s.Flow.Resumes, Rate: Rate(s.Flow.Rate), Concurrency: s.Flow.Concurrency,
		Workers: s.Pools, Totals: map[EventType]int64{},
	}
	for name, n := range s.Totals {
		info.Totals[EventType(name)] = n
	}
	return info
}

// Leader returns the id of the mover that leads, or "" if none does.
func (c *Client) Leader(ctx context.Context) (string, error) {
	id, err := c.store().Leader(ctx)
	if err != nil {
		return "", fmt.Errorf("read the movers' lock: %w", err)
	}
	return id, nil
}
