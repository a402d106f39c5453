package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/store"
)

// QueueInfo is a queue at one instant.
type QueueInfo struct {
	Name string
	// Now is that instant, on Redis's clock.
	Now                                time.Time
	Scheduled, Ready, Processing, Dead int
	// Suspects counts the ready jobs whose worker has died under them twice or more.
	// Each pool runs one of them at a time. Until the mover's next sweep, it may
	// include some that were cancelled.
	Suspects int
	// Late is how long the oldest job that is due and has not started has waited. A job that
	// its group's order or limits hold back does not count.
	Late time.Duration
	// LateIsBound says that so many groups wait that only the next 100 were read. The oldest job may have waited longer.
	LateIsBound bool
	// WaitingGroups wait for a worker. HeldGroups wait for their limits, their pause or one of their runs.
	WaitingGroups, HeldGroups int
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
	// Limited says that one of those limits is holding ready jobs back, so more workers would not help.
	Limited bool
	// Totals counts what has happened since the queue began. Done includes again.
	Totals map[EventType]int64
	// Err is why the queue could not be read. Only Name is set beside it.
	Err error
}

// ErrOutOfTime marks the Err of a queue that [Client.Queues] had not read when its
// context's deadline passed. The queue may be well.
var ErrOutOfTime = store.ErrOutOfTime

// Queue returns the state of one queue. A queue that was never used is empty.
func (c *Client) Queue(ctx context.Context, name string) (QueueInfo, error) {
	q, err := c.queue(name)
	if err != nil {
		return QueueInfo{}, err
	}
	stats, err := q.Stats(ctx)
	info := queueInfo(q.Name, &stats, err)
	return info, info.Err
}

// Queues returns the state of every queue, by name. A queue that cannot be read
// has its Err set, and does not hide the others. It waits 2 s for a cluster's shard that is down.
func (c *Client) Queues(ctx context.Context) ([]QueueInfo, error) {
	queues, _, err := c.survey(ctx)
	return queues, err
}

// Overview is [Client.Queues] with the findings of [Client.Diagnose] that say why jobs wait.
// It makes only those checks, and so is nearly as quick as Queues while all is well.
func (c *Client) Overview(ctx context.Context) ([]QueueInfo, []Diagnosis, error) {
	queues, stats, err := c.survey(ctx)
	if err != nil {
		return nil, nil, err
	}
	return queues, diagnoses(doctor.Waiting(ctx, c.store, stats)), nil
}

// survey also returns the stats of the queues that could be read, by name.
func (c *Client) survey(ctx context.Context) (queues []QueueInfo, read map[string]store.Stats, err error) {
	names, err := c.store.QueueNames(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("list the queues: %w", err)
	}
	stats, errs := c.store.Survey(ctx, names)
	read = make(map[string]store.Stats, len(names))
	for i, name := range names {
		queues = append(queues, queueInfo(name, &stats[i], errs[i]))
		if errs[i] == nil {
			read[name] = stats[i]
		}
	}
	return queues, read, nil
}

func queueInfo(name string, s *store.Stats, err error) QueueInfo {
	if err != nil {
		return QueueInfo{Name: name, Err: fmt.Errorf("read the queue %q: %w", name, err)}
	}
	info := QueueInfo{
		Name: name, Now: s.Now, Scheduled: s.Scheduled, Ready: s.Ready, Processing: s.Processing, Dead: s.Dead,
		Late: s.Late(), OldestRunning: s.Waited(s.OldestStart), NextDue: s.NextDue,
		DueInMinute: s.DueInMinute, DueInHour: s.DueInHour, DueInDay: s.DueInDay,
		Paused: s.Flow.Paused, Resumes: s.Flow.Resumes, Rate: Rate(s.Flow.Rate), Concurrency: s.Flow.Concurrency,
		WaitingGroups: s.WaitingGroups, HeldGroups: s.HeldGroups, LateIsBound: s.WaitingGroups >= store.LateGroups,
		Suspects: s.Suspects, Limited: s.Hold != store.NotHeld, Workers: s.Pools, Totals: map[EventType]int64{},
	}
	for name, n := range s.Totals {
		info.Totals[EventType(name)] = n
	}
	return info
}

// Leader returns the id of the mover that leads, or "" if none does.
func (c *Client) Leader(ctx context.Context) (string, error) {
	id, err := c.store.Leader(ctx)
	if err != nil {
		return "", fmt.Errorf("read the movers' lock: %w", err)
	}
	return id, nil
}
