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

// A poller polls the queues of one server. Each poller has a goroutine of its own, so a silent
// server delays no other server.
type poller struct {
	next chan []*queueTasks
	// ahead is how far the server's clock was ahead of the host's, in nanoseconds, or 0 before the
	// first poll.
	ahead atomic.Int64
}

// poll hands each server's queues to its poller. A poller that is still busy gets only the latest
// list when it is free.
func (t *term) poll(ctx context.Context, loops []*queueTasks, pollers map[string]*poller) {
	byServer := map[string][]*queueTasks{}
	var failure error
	for _, l := range loops {
		server, err := l.queue.Server(ctx)
		if err != nil {
			failure = err // locating each of the other queues would fail as slowly
			break
		}
		byServer[server] = append(byServer[server], l)
	}
	t.store.Outages.Note(pollLabel, failure)
	for server, queues := range byServer {
		w := pollers[server]
		if w == nil {
			w = &poller{next: make(chan []*queueTasks, 1)}
			pollers[server] = w
			t.start(func(ctx context.Context) { t.runPoller(ctx, pollLabel+" on "+server, w) })
		}
		select {
		case <-w.next:
		default:
		}
		w.next <- queues
	}
	for server := range pollers {
		if byServer[server] == nil && failure == nil {
			t.store.Outages.Forget(pollLabel + " on " + server) // the server's queues have moved to another server
		}
	}
}

func (t *term) runPoller(ctx context.Context, taskName string, w *poller) {
	defer t.store.Outages.Forget(taskName)
	for {
		select {
		case <-ctx.Done():
			return
		case loops := <-w.next:
			g, ctx := errgroup.WithContext(ctx)
			g.SetLimit(pollsAtOnce)
			before := time.Duration(w.ahead.Load())
			for some := range slices.Chunk(loops, queuesPerPoll) {
				g.Go(func() error { return t.pollQueues(ctx, some, w, before) })
			}
			t.store.Outages.Note(taskName, g.Wait())
		}
	}
}

// pollQueues polls some queues in one round trip, and starts the tasks that they need.
func (t *term) pollQueues(ctx context.Context, loops []*queueTasks, w *poller, wasAhead time.Duration) error {
	// While a queue changes servers, two pollers may have it. One poll is enough.
	loops = slices.DeleteFunc(slices.Clone(loops), func(l *queueTasks) bool { return !l.pollLock.TryLock() })
	if len(loops) == 0 {
		return nil
	}
	results := make([]*store.QueuePoll, len(loops))
	for i, l := range loops {
		results[i] = l.lastPoll
	}
	ahead, err := t.store.Poll(ctx, results)
	if err == nil {
		w.ahead.Store(int64(ahead))
	}
	clockWentBack, now := wasAhead != 0 && wasAhead-ahead > horizon, time.Now()
	dialed := t.heartbeats.lastDialed()
	for _, l := range loops {
		l.polls.note(err)
		if err == nil {
			l.startTasks(now, clockWentBack)
			l.relistTagsAfter(dialed, now)
		}
		l.pollLock.Unlock()
	}
	return err
}

// startTasks starts the tasks that the queue's lastPoll calls for.
func (l *queueTasks) startTasks(now time.Time, clockWentBack bool) {
	o := l.lastPoll
	l.moves.runBy(ifSoon(o.NextJob, now))
	l.crons.runBy(ifSoon(o.NextTick, now))
	if o.Refused { // run the scripts, whose errors will say why
		l.moves.runBy(now)
		l.crons.runBy(now)
	}
	l.jobsMayBeStuck.Store(o.LeaseAmiss && o.AnyRunning)
	if o.Refused || o.LeaseAmiss || clockWentBack && !o.NextTick.IsZero() {
		l.sweeps.runBy(now)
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
