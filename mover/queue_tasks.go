package mover

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/store"
)

// queueTasks is the leader's work for one queue. Moving, firing, sweeping, checking
// tags, sampling and auditing are separate tasks, so that none waits for another's backlog.
type queueTasks struct {
	*term
	queue *store.Queue

	moves, crons, sweeps, tags, samples, audits *task

	pollLock     sync.Mutex // guards the next three fields, apart from polls.failingFor
	polls        callHistory
	lastPoll     *store.QueuePoll
	tagsRelisted time.Time

	mustRelist   atomic.Bool
	poolDeclined time.Time // when a pool was last asked for a move, and did not make it

	sampler store.Sampler
	sampled time.Time   // when a sweep last asked for a sample
	isNew   atomic.Bool // set when a sweep finds that it is the queue's first sweep

	audited atomic.Pointer[time.Time] // when the last requested audit ended

	leaseOver      atomic.Pointer[time.Time] // when a lease will be over, if the last poll found that near
	jobsMayBeStuck atomic.Bool               // a lease is over or nearly so, and jobs are running
	mustRewind     atomic.Bool               // a sweep has found ticks ahead of the clock
	cronsDamaged   atomic.Bool               // a due recurring job cannot be read, so a tick is always due
	cronsUpSince   time.Time                 // when no tick was last due, or firing was tried after failing for long
	outage         outage                    // when the queue's sweeps last failed, and so its pools' renewals too
}

func newQueueTasks(t *term, queue *store.Queue) *queueTasks {
	newTask := func(name string, do func(context.Context) time.Time) *task {
		return &task{term: t, name: name + " " + strconv.Quote(queue.Name), do: do}
	}
	q := &queueTasks{term: t, queue: queue, lastPoll: queue.NewPoll(), sampler: store.Sampler{Queue: queue}}
	q.moves = newTask("move the queue", q.move)
	q.crons = newTask("fire the recurring jobs of the queue", q.fire)
	q.sweeps = newTask("sweep the queue", q.sweep)
	q.tags = newTask("look at the tags of the queue", q.checkTags)
	q.samples = newTask("sample the queue", q.sample)
	q.audits = newTask("audit the queue", q.audit)
	queue.Keep()
	return q
}

// forget takes the queue's tasks out of the log of outages.
func (q *queueTasks) forget() {
	for _, k := range []*task{q.moves, q.crons, q.sweeps, q.tags, q.samples, q.audits} {
		k.forget()
	}
}

func (q *queueTasks) failingFor() time.Duration {
	return max(q.moves.failingFor(), q.polls.failingFor())
}

// move makes a batch of due jobs ready. It sleeps by the host's clock, but only Redis's decides
// what is due.
func (q *queueTasks) move(ctx context.Context) time.Time {
	next, err := q.moveJobs(ctx)
	q.moves.report(err)
	if retry := q.moves.note(err); err != nil {
		return retry
	}
	// Recurring jobs that keep failing are always due, and must not be tried again at every move.
	if next.Tick != 0 || q.crons.failingFor() == 0 && !q.cronsDamaged.Load() {
		q.crons.runBy(soonIn(next.Tick))
	}
	if next.Tags && q.tags.failingFor() == 0 {
		q.tags.runBy(time.Now())
	}
	return soonIn(next.Job)
}

// askPoolAgainAfter is how long a pool that could not make a move is not asked for another.
const askPoolAgainAfter = 50 * time.Millisecond

// moveJobs leaves the move to an idle pool of this process, if there is one. If that pool cannot
// make the move, the queue has more than plain jobs.
func (q *queueTasks) moveJobs(ctx context.Context) (store.Upcoming, error) {
	if time.Since(q.poolDeclined) > askPoolAgainAfter {
		if next, asked := q.queue.MoveInPool(ctx); next != nil {
			return *next, nil
		} else if asked {
			q.poolDeclined = time.Now()
		}
	}
	_, next, err := q.queue.Move(ctx)
	return next, err
}

// relistEvery keeps a server that fails again and again from having all tags checked without pause.
const relistEvery = 30 * time.Second

// relistTagsAfter has the tags that jobs wait for checked anew, if the mover has connected to any
// server since that was last done. After a restart or failover, a server may have lost its watches.
func (q *queueTasks) relistTagsAfter(dialed, now time.Time) {
	if q.lastPoll.AnyTagWaits && dialed.After(q.tagsRelisted) && now.Sub(q.tagsRelisted) > relistEvery {
		q.tagsRelisted = now
		q.mustRelist.Store(true)
		q.tags.runBy(now)
	}
}

// checkTags releases the jobs whose tag has ended, and removes old counts.
func (q *queueTasks) checkTags(ctx context.Context) time.Time {
	var (
		more bool
		err  error
	)
	if q.mustRelist.Swap(false) {
		if err = q.queue.RelistTags(ctx); err != nil {
			q.mustRelist.Store(true)
		}
	}
	if err == nil {
		more, err = q.queue.CheckTags(ctx)
	}
	q.tags.report(err)
	if retry := q.tags.note(err); err != nil || !more {
		return retry
	}
	return time.Now()
}
