package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

// A Queue is a queue at one instant.
type Queue struct {
	Name       string `json:"name"`
	Scheduled  int    `json:"scheduled"`
	Ready      int    `json:"ready"`
	Processing int    `json:"processing"`
	Dead       int    `json:"dead"`
	// Retrying counts the scheduled and ready jobs whose last attempt failed.
	Retrying int `json:"retrying"`
	// Workers counts the pools that have a lease on the queue.
	Workers int `json:"workers"`
	// Suspects counts the ready jobs whose worker has died under them twice or more.
	// Until the mover's next sweep, it may include some that were cancelled.
	Suspects int `json:"suspects,omitempty"`

	// WaitingGroups wait for a worker. HeldGroups wait for their limits, their pause or one of
	// their runs.
	WaitingGroups int `json:"waiting_groups,omitempty"`
	HeldGroups    int `json:"held_groups,omitempty"`
	// DeadInLine counts the dead jobs that hold their group's line.
	DeadInLine int `json:"dead_in_line,omitempty"`

	// Late is how long the oldest due job has waited to start. Jobs that wait for their group's
	// order or limits do not count. LateIsBound is true if only the next 100 groups were read, so
	// that Late is a lower bound.
	LateIsBound   bool      `json:"late_is_bound,omitempty"`
	Late          Seconds   `json:"late_seconds"`
	OldestRunning Seconds   `json:"oldest_running_seconds"`
	NextDue       time.Time `json:"next_due,omitzero"`
	DueInMinute   int       `json:"due_in_minute"`
	DueInHour     int       `json:"due_in_hour"`
	DueInDay      int       `json:"due_in_day"`

	Flow
	// Limited says that a limit keeps ready jobs from starting, so more workers would not help.
	Limited bool `json:"limited,omitempty"`

	// Totals counts what has happened since the queue began. The count of EventDone includes
	// EventAgain.
	Totals map[jobs.EventType]int64 `json:"totals,omitzero"`
	// Parts is empty for a queue without parts.
	Parts []Part `json:"parts,omitempty"`
	// Err is why the queue could not be read, and Error its text. If they are set, the only other
	// field set is Name.
	Err   error  `json:"-"`
	Error string `json:"error,omitempty"`

	stats *store.Stats
}

// A Part is one of the parts of a Queue.
type Part struct {
	Name       string  `json:"name"`
	Server     string  `json:"server"`
	Scheduled  int     `json:"scheduled"`
	Ready      int     `json:"ready"`
	Processing int     `json:"processing"`
	Dead       int     `json:"dead"`
	Late       Seconds `json:"late_seconds"`
}

// ErrOutOfTime matches the Err of a queue that Queues had not read when its context's deadline
// passed. The queue itself may be healthy.
var ErrOutOfTime = store.ErrOutOfTime

// Queue returns the state of one queue. A queue that was never used is empty.
func (a Admin) Queue(ctx context.Context, name string) (Queue, error) {
	q, err := a.queue(name)
	if err != nil {
		return Queue{}, err
	}
	stats, err := q.Stats(ctx)
	queue := a.queueOf(ctx, q.Name, &stats, err)
	return queue, queue.Err
}

// Queues returns the state of every queue, by name. A queue that cannot be read
// has its Err set, and does not hide the others. It waits 2 s for a cluster's shard that is down.
func (a Admin) Queues(ctx context.Context) ([]Queue, error) {
	names, err := a.store.WholeNames(ctx)
	if err != nil {
		return nil, err
	}
	stats, errs := a.store.Survey(ctx, names)
	queues := make([]Queue, len(names))
	for i, name := range names {
		queues[i] = a.queueOf(ctx, name, &stats[i], errs[i])
	}
	return queues, nil
}

// Troubles runs only the doctor's checks that say why the queues' jobs wait or fail. It
// reads little while all is well.
func (a Admin) Troubles(ctx context.Context, queues []Queue) []doctor.Finding {
	stats := make(map[string]store.Stats, len(queues))
	for _, q := range queues {
		if q.Err == nil {
			stats[q.Name] = *q.stats
		}
	}
	return doctor.Waiting(ctx, a.store, stats)
}

func (a Admin) queueOf(ctx context.Context, name string, s *store.Stats, err error) Queue {
	if err != nil {
		err = fmt.Errorf("read the queue %q: %w", name, err)
		return Queue{Name: name, Err: err, Error: err.Error()}
	}
	q := Queue{
		Name: name, Scheduled: s.Scheduled, Ready: s.Ready, Processing: s.Processing, Dead: s.Dead, Retrying: s.Retrying, Workers: s.Pools, Suspects: s.Suspects,
		WaitingGroups: s.WaitingGroups, HeldGroups: s.HeldGroups, DeadInLine: s.DeadInLine, LateIsBound: s.WaitingGroups >= store.LateGroups,
		Late: Seconds(s.Late().Seconds()), OldestRunning: Seconds(s.Waited(s.OldestStart).Seconds()),
		NextDue: s.NextDue.UTC(), DueInMinute: s.DueInMinute, DueInHour: s.DueInHour, DueInDay: s.DueInDay,
		Flow: flowOf(s.Flow, s.Now), Limited: s.LimitedBy != store.NotLimited, Totals: map[jobs.EventType]int64{}, stats: s,
	}
	for name, n := range s.Totals {
		q.Totals[jobs.EventType(name)] = n
	}
	if s.Parts == nil {
		return q
	}
	for i, server := range a.store.Whole(name).Servers(ctx) {
		p := &s.Parts[i]
		q.Parts = append(q.Parts, Part{
			Name: record.PartName(name, i), Server: server, Scheduled: p.Scheduled, Ready: p.Ready, Processing: p.Processing, Dead: p.Dead, Late: Seconds(p.Late().Seconds()),
		})
	}
	return q
}

// ForgetNames removes a renamed kind's other names, and reports whether the kind had any.
func (a Admin) ForgetNames(ctx context.Context, queue, kind string) (found bool, err error) {
	q, err := a.queue(queue)
	if err == nil {
		found, err = q.ForgetNames(ctx, kind)
	}
	if err == nil && found {
		q.NoteActivity(ctx, "forgot the other names of the kind "+kind)
	}
	return found, changeError(err)
}
