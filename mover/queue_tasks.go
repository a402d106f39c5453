package mover

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// queueTasks is the leader's work for one queue. Moving, firing, sweeping, checking
// tags, sampling and auditing are separate tasks, so that none waits for another's backlog.
type queueTasks struct {
	*term
	queue *store.Queue

	moves, crons, sweeps, tags, samples, audits task
	// How the calls of the first four tasks, and the polls, have gone lately.
	moveCalls, fireCalls, sweepCalls, tagCalls, polls callHistory

	pollLock     sync.Mutex // guards these two
	lastPoll     *store.QueuePoll
	tagsRelisted time.Time

	mustRelist   atomic.Bool
	poolDeclined time.Time // when a pool was last asked for a move, and did not make it

	sampler store.Sampler
	sampled time.Time   // when a sweep last asked for a sample
	isNew   atomic.Bool // set when a sweep finds that it is the queue's first sweep

	audited atomic.Pointer[time.Time] // when the last audit that a sweep asked for ended

	jobsMayBeStuck atomic.Bool // a lease is over, and jobs are running
	mustRewind     atomic.Bool // a sweep has found ticks ahead of the clock
	cronsDamaged   atomic.Bool // a due recurring job cannot be read, so a tick is always due
	cronsUpSince   time.Time   // the last time that no tick was due, or that firing was tried after failing for long
	outage         outage      // the latest period in which this queue's sweeps failed, and so its pools' renewals did too
}

func newQueueTasks(t *term, q *store.Queue) *queueTasks {
	l := &queueTasks{term: t, queue: q, lastPoll: q.NewPoll(), sampler: store.Sampler{Queue: q}}
	l.moves, l.crons, l.sweeps = task{term: t, do: l.move}, task{term: t, do: l.fire}, task{term: t, do: l.sweep}
	l.tags, l.samples, l.audits = task{term: t, do: l.checkTags}, task{term: t, do: l.sample}, task{term: t, do: l.audit}
	q.Keep()
	return l
}

// The names of a queue's tasks in the log of outages.
const (
	moveLabel   = "move the queue"
	fireLabel   = "fire the recurring jobs of the queue"
	sweepLabel  = "sweep the queue"
	tagsLabel   = "look at the tags of the queue"
	sampleLabel = "sample the queue"
	auditLabel  = "audit the queue"
)

func (l *queueTasks) report(taskName string, err error) {
	l.store.Outages.Note(taskName+" "+strconv.Quote(l.queue.Name), err)
}

func (l *queueTasks) forget() {
	for _, taskName := range []string{moveLabel, fireLabel, sweepLabel, tagsLabel, sampleLabel, auditLabel} {
		l.store.Outages.Forget(taskName + " " + strconv.Quote(l.queue.Name))
	}
}

func (l *queueTasks) failingFor() time.Duration {
	return max(l.moveCalls.failingFor(), l.polls.failingFor())
}

// move makes a batch of due jobs ready. It sleeps by the host's clock, but only Redis's decides
// what is due.
func (l *queueTasks) move(ctx context.Context) time.Time {
	next, err := l.moveJobs(ctx)
	l.report(moveLabel, err)
	if retry := l.moveCalls.note(err); err != nil {
		return retry
	}
	if next.Tick != 0 || l.fireCalls.failingFor() == 0 && !l.cronsDamaged.Load() { // else each move would retry recurring jobs that keep failing
		l.crons.runBy(soonIn(next.Tick))
	}
	if next.Tags && l.tagCalls.failingFor() == 0 {
		l.tags.runBy(time.Now())
	}
	return soonIn(next.Job)
}

// moveJobs leaves the move to an idle pool of this process, if there is one. If that pool cannot
// make it, the queue has more than plain jobs, and the pool is not asked again for a while.
func (l *queueTasks) moveJobs(ctx context.Context) (store.Upcoming, error) {
	if time.Since(l.poolDeclined) > poolRest {
		if next, asked := l.queue.MoveInPool(ctx); next != nil {
			return *next, nil
		} else if asked {
			l.poolDeclined = time.Now()
		}
	}
	_, next, err := l.queue.Move(ctx)
	return next, err
}

const poolRest = 50 * time.Millisecond

// relistEvery keeps a server that fails again and again from having all tags checked without pause.
const relistEvery = 30 * time.Second

// relistTagsAfter has the tags that jobs wait for checked anew, if the mover has connected to any
// server since that was last done. After a restart or failover, a server may have lost its watches.
func (l *queueTasks) relistTagsAfter(dialed, now time.Time) {
	if l.lastPoll.AnyTagWaits && dialed.After(l.tagsRelisted) && now.Sub(l.tagsRelisted) > relistEvery {
		l.tagsRelisted = now
		l.mustRelist.Store(true)
		l.tags.runBy(now)
	}
}

// checkTags releases the jobs whose tag has ended, and removes old counts.
func (l *queueTasks) checkTags(ctx context.Context) time.Time {
	var (
		more bool
		err  error
	)
	if l.mustRelist.Swap(false) {
		if err = l.queue.RelistTags(ctx); err != nil {
			l.mustRelist.Store(true)
		}
	}
	if err == nil {
		more, err = l.queue.CheckTags(ctx)
	}
	l.report(tagsLabel, err)
	if retry := l.tagCalls.note(err); err != nil || !more {
		return retry
	}
	return time.Now()
}

// callHistory is how one sort of call has gone lately.
type callHistory struct {
	backoff      wait.Backoff
	failingSince atomic.Pointer[time.Time]
}

// note records an attempt, and after a failure returns when to try again.
func (a *callHistory) note(err error) (retry time.Time) {
	if err == nil {
		a.backoff.Reset()
		a.failingSince.Store(nil)
		return time.Time{}
	}
	now := time.Now()
	a.failingSince.CompareAndSwap(nil, &now)
	return now.Add(a.backoff.Next())
}

func (a *callHistory) failingFor() time.Duration {
	if since := a.failingSince.Load(); since != nil {
		return max(time.Since(*since), 1)
	}
	return 0
}
