package mover

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/store"
)

// glanceTask begins the name, in the log of outages, of glancing at a server's queues.
const glanceTask = "look at the queues"

// A watch is the glances at one server. They have a goroutine of their own, so a silent server delays no other.
type watch struct {
	next chan []*queueLoop
	// ahead is how far the server's clock was ahead of the host's, in nanoseconds, or 0 before the first glance.
	ahead atomic.Int64
}

// glance hands each server's queues to its watch. One that is still busy takes the latest when it is free.
func (t *term) glance(ctx context.Context, loops []*queueLoop, watches map[string]*watch) {
	byServer := map[string][]*queueLoop{}
	var failure error
	for _, l := range loops {
		server, err := l.queue.Server(ctx)
		if err != nil {
			failure = err // and asking for each of the others would fail as slowly
			break
		}
		byServer[server] = append(byServer[server], l)
	}
	t.store.Outages.Note(glanceTask, failure)
	for server, queues := range byServer {
		w := watches[server]
		if w == nil {
			w = &watch{next: make(chan []*queueLoop, 1)}
			watches[server] = w
			t.start(func(ctx context.Context) { t.keepWatch(ctx, glanceTask+" on "+server, w) })
		}
		select {
		case <-w.next:
		default:
		}
		w.next <- queues
	}
	for server := range watches {
		if byServer[server] == nil && failure == nil {
			t.store.Outages.Forget(glanceTask + " on " + server) // it has lost its queues to another
		}
	}
}

func (t *term) keepWatch(ctx context.Context, task string, w *watch) {
	defer t.store.Outages.Forget(task)
	for {
		select {
		case <-ctx.Done():
			return
		case loops := <-w.next:
			g, ctx := errgroup.WithContext(ctx)
			g.SetLimit(glancesAtOnce)
			before := time.Duration(w.ahead.Load())
			for some := range slices.Chunk(loops, queuesPerGlance) {
				g.Go(func() error { return t.glanceAt(ctx, some, w, before) })
			}
			t.store.Outages.Note(task, g.Wait())
		}
	}
}

// glanceAt looks at some queues, and starts what they need.
func (t *term) glanceAt(ctx context.Context, loops []*queueLoop, w *watch, wasAhead time.Duration) error {
	// While a queue changes servers, two watches may have it. One look is enough.
	loops = slices.DeleteFunc(slices.Clone(loops), func(l *queueLoop) bool { return !l.looking.TryLock() })
	if len(loops) == 0 {
		return nil
	}
	outlooks := make([]*store.Outlook, len(loops))
	for i, l := range loops {
		outlooks[i] = l.outlook
	}
	ahead, err := t.store.Look(ctx, outlooks)
	if err == nil {
		w.ahead.Store(int64(ahead))
	}
	clockWentBack, now := wasAhead != 0 && wasAhead-ahead > horizon, time.Now()
	for _, l := range loops {
		l.glances.note(err)
		if err == nil {
			l.startErrands(now, clockWentBack)
		}
		l.looking.Unlock()
	}
	return err
}

// startErrands starts the errands that the queue's outlook calls for.
func (l *queueLoop) startErrands(now time.Time, clockWentBack bool) {
	o := l.outlook
	l.moves.by(ifSoon(o.NextJob, now))
	l.crons.by(ifSoon(o.NextTick, now))
	if o.Refused { // the scripts will say why
		l.moves.by(now)
		l.crons.by(now)
	}
	l.jobsMayBeStuck.Store(o.LeaseAmiss && o.AnyRunning)
	if o.Refused || o.LeaseAmiss || clockWentBack && !o.NextTick.IsZero() {
		l.sweeps.by(now)
	}
}

// ifSoon returns t if that is within the horizon, and otherwise zero.
func ifSoon(t, now time.Time) time.Time {
	if t.Sub(now) > horizon {
		return time.Time{}
	}
	return t
}

// after is ifSoon for the time that is d from now, or never if d is negative.
func after(d time.Duration) time.Time {
	if d < 0 || d > horizon {
		return time.Time{}
	}
	return time.Now().Add(d)
}
