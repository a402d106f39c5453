package mover

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/store"
)

// pollLabel is the name of polling in the log of outages. A poller adds its server's address.
const pollLabel = "look at the queues"

// A poller polls the queues of one server. Each poller is a task of its own, so a silent server
// delays no other server.
type poller struct {
	task
	queues atomic.Pointer[[]*queueTasks]
	// ahead is how far the server's clock was ahead of the host's, in nanoseconds, or 0 before the
	// first poll.
	ahead atomic.Int64
}

// poll hands each server's queues to its poller. A poller that is still busy gets only the latest
// list when it is free.
func (t *term) poll(ctx context.Context, queues []*queueTasks) {
	byServer := map[string][]*queueTasks{}
	var failure error
	for _, q := range queues {
		server, err := q.queue.Server(ctx)
		if err != nil {
			failure = err // locating each of the other queues would fail as slowly
			break
		}
		byServer[server] = append(byServer[server], q)
	}
	t.store.Outages.Note(pollLabel, failure)
	for server, onServer := range byServer {
		p := t.pollers[server]
		if p == nil {
			p = &poller{}
			p.task = task{term: t, name: pollLabel + " on " + server, do: p.pollServer}
			t.pollers[server] = p
		}
		p.queues.Store(&onServer)
		p.runBy(time.Now())
	}
	for server, p := range t.pollers {
		if byServer[server] == nil && failure == nil {
			p.forget() // the server's queues have moved to another server
		}
	}
}

func (p *poller) pollServer(ctx context.Context) time.Time {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(pollsAtOnce)
	wasAhead := time.Duration(p.ahead.Load())
	for some := range slices.Chunk(*p.queues.Load(), queuesPerPoll) {
		g.Go(func() error { return p.pollQueues(ctx, some, wasAhead) })
	}
	p.report(g.Wait())
	return time.Time{}
}

// pollQueues polls some queues in one round trip, and starts the tasks that they need.
func (p *poller) pollQueues(ctx context.Context, queues []*queueTasks, wasAhead time.Duration) error {
	// While a queue changes servers, two pollers may have it. One poll is enough.
	queues = slices.DeleteFunc(slices.Clone(queues), func(q *queueTasks) bool { return !q.pollLock.TryLock() })
	if len(queues) == 0 {
		return nil
	}
	results := make([]*store.QueuePoll, len(queues))
	for i, q := range queues {
		results[i] = q.lastPoll
	}
	ahead, err := p.term.store.Poll(ctx, results)
	if err == nil {
		p.ahead.Store(int64(ahead))
	}
	clockWentBack, now := wasAhead != 0 && wasAhead-ahead > horizon, time.Now()
	dialed := p.term.heartbeats.lastDialed()
	for _, q := range queues {
		q.polls.note(err)
		if err == nil {
			q.startTasks(now, clockWentBack)
			q.relistTagsAfter(dialed, now)
		}
		q.pollLock.Unlock()
	}
	return err
}

// startTasks starts the tasks that the queue's lastPoll calls for.
func (q *queueTasks) startTasks(now time.Time, clockWentBack bool) {
	poll := q.lastPoll
	q.moves.runBy(ifSoon(poll.NextJob, now))
	q.crons.runBy(ifSoon(poll.NextTick, now))
	if poll.Refused { // run the scripts, whose errors will say why
		q.moves.runBy(now)
		q.crons.runBy(now)
	}
	// A pool renews long before its lease is over. So if that is near, the pool is probably dead,
	// and its jobs should not wait for a later poll.
	leaseOver := poll.LeaseOver
	if leaseOver.Sub(now) > 2*q.period() {
		leaseOver = time.Time{}
	}
	q.leaseOver.Store(&leaseOver)
	q.jobsMayBeStuck.Store((!leaseOver.IsZero() || poll.LeaseAhead) && poll.AnyRunning)
	q.sweeps.runBy(leaseOver)
	if poll.Refused || poll.LeaseAhead || clockWentBack && !poll.NextTick.IsZero() {
		q.sweeps.runBy(now)
	}
}

// ifSoon returns t if t is within the horizon, and otherwise zero.
func ifSoon(t, now time.Time) time.Time {
	if t.Sub(now) > horizon {
		return time.Time{}
	}
	return t
}

// soonIn returns the time d from now. It returns zero, for never, if d is negative or beyond the
// horizon.
func soonIn(d time.Duration) time.Time {
	if d < 0 || d > horizon {
		return time.Time{}
	}
	return time.Now().Add(d)
}
