package jobs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// An EventType says what happened. Later releases may add more.
type EventType string

// What happens to a job. These are kept in the history.
const (
	EventDone      EventType = "done"
	EventFailed    EventType = "failed" // an attempt failed, and the job is not dead
	EventDead      EventType = "dead"
	EventSnoozed   EventType = "snoozed"
	EventParked    EventType = "parked"    // it sleeps, or waits for a signal
	EventAgain     EventType = "again"     // done, with a successor
	EventPutOff    EventType = "put_off"   // the worker has no handler for it, or cannot decode it
	EventReleased  EventType = "released"  // its worker gave it back, with no attempt used
	EventRecovered EventType = "recovered" // its worker died
	EventCancelled EventType = "cancelled" // in the history only
	EventReplaced  EventType = "replaced"  // in the history only
	// EventRescheduled and EventRetried appear only in the history, and only for a change made with
	// an API token or the dueq command. Due is the new due time.
	EventRescheduled EventType = "rescheduled"
	EventRetried     EventType = "retried"
)

// What happens to pools and movers. These events go only to hooks, and are not kept in the history.
const (
	// EventLost: the pool lost its lease while it ran the job, so the run's outcome is ignored.
	EventLost EventType = "lost"
	// EventAbandoned: the job's handler is still running after its timeout. It keeps the job until
	// it returns, and the pool starts another worker in its place. Count is how many such handlers
	// the pool now has.
	EventAbandoned EventType = "abandoned"
	// EventReturned: an abandoned handler has returned. Count is how many remain.
	EventReturned EventType = "returned"
	// EventUnhealthy: an abandoned handler has run for twice its timeout. Only a restart of the
	// process can end it.
	EventUnhealthy EventType = "unhealthy"
	// EventHealthy: all the handlers that made the pool unhealthy have returned.
	EventHealthy EventType = "healthy"
	// EventNotReady: the pool's Config.Ready has returned Err, so the pool claims no job.
	EventNotReady EventType = "not_ready"
	// EventReady: the pool is ready again, or has stopped.
	EventReady EventType = "ready"
	// EventTrimmed: Count of a queue's dead jobs were deleted because they were too old or too
	// many.
	EventTrimmed EventType = "trimmed"
	// EventMended: the mover's audit has repaired Count faults in a queue, such as jobs that had
	// lost their ticket.
	EventMended EventType = "mended"
	// EventLeading: the mover has become the leader.
	EventLeading EventType = "leading"
	// EventFollowing: the mover is no longer the leader.
	EventFollowing EventType = "following"
)

// An Event is something that happened, passed to a hook or read from the history. Fields that do
// not apply are zero.
type Event struct {
	Type EventType
	Ref
	// Due, Start and End are on Redis's clock. If no handler ran, Start is zero
	// and End is when the event happened.
	Due, Start, End time.Time
	Attempt         int
	Worker          string
	// By is who cancelled, replaced, rescheduled or retried the job. It is set only for a change
	// made with an API token, as in "token support", or with the dueq command, as a user and host.
	By string
	// Err is the error that the handler returned. An event read from the history has only the
	// error's text.
	Err   error
	Count int
	// Ignored is set on the EventDone or EventFailed of a run whose job was cancelled or replaced
	// meanwhile. Such an outcome changed nothing, and says nothing about the key's new job.
	Ignored bool
}

// History yields a queue's latest outcomes, newest first. If of.Kind or of.Key is set, only
// outcomes with that kind or key are yielded. An error ends the sequence.
//
// By default a queue keeps 100,000 outcomes for 7 days; both limits are settings of the mover. If a
// burst of jobs pushes older outcomes out, the queue also keeps up to the same number of outcomes
// from before the burst.
func (c *Client) History(ctx context.Context, of Ref) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		q, err := c.queue(of.Queue)
		if err != nil {
			yield(Event{}, err)
			return
		}
		err = q.History(ctx, of.Key, func(p record.HistoryEntry) bool {
			return of.Kind != "" && p.Kind != of.Kind || yield(historyEvent(q.Name, p), nil)
		})
		if err != nil {
			yield(Event{}, fmt.Errorf("read the history: %w", err))
		}
	}
}

func historyEvent(queue string, p record.HistoryEntry) Event {
	e := Event{
		Type: EventType(p.Outcome.String()), Ref: refOf(queue, p.ID),
		Due: p.Due, Start: p.Start, End: p.End, Attempt: p.Attempt, Worker: p.Pool, By: p.By, Ignored: p.Ignored,
	}
	if p.Error != "" {
		e.Err = errors.New(p.Error)
	}
	return e
}
