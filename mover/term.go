package mover

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// A term is a mover's time as the leader.
//
// Once a second the leader polls every queue, many in one round trip, and starts tasks in the
// queues where something will soon be due. Each task has one call under way at a time, so a flood
// in one queue, or the loss of its shard, does not delay another queue.
type term struct {
	*mover
	ctx        context.Context //nolint:containedctx // tasks are started from wherever a wake-up arrives
	goroutines sync.WaitGroup
	pollers    map[string]*poller // by server; only lead's own goroutine uses the map
	auditTurn  chan struct{}      // a lock, which a requested audit takes for each call

	mu     sync.Mutex
	over   bool
	queues map[string]*queueTasks
}

const (
	// horizon is how far ahead tasks keep their own timers. Later work is left to a later poll.
	horizon = 3 * store.MoverPoll
	// queuesPerPoll is how many queues share a round trip, and pollsAtOnce how many such round
	// trips a server gets at once.
	queuesPerPoll, pollsAtOnce = 500, 4
	// sweepsPerRound is the most routine sweeps in one period. With more queues than this, each
	// queue is swept less often.
	sweepsPerRound = 50
)

var errAllFail = errors.New("the lock can be reached, but for a whole lease no queue could be moved")

// lead does the leader's work until ctx ends.
func (m *mover) lead(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	t := &term{mover: m, ctx: ctx, queues: map[string]*queueTasks{}, pollers: map[string]*poller{}, auditTurn: make(chan struct{}, 1)}
	m.current.Store(t)
	defer t.end(cancel)
	t.start(t.auditRoutinely)

	for turn, began := 0, time.Now(); ; {
		queues := t.follow(m.directory.names())
		t.poll(ctx, queues)
		if time.Since(began) >= m.period() || turn == 0 {
			turn, began = t.sweepSome(queues, turn), time.Now()
		}
		if !wait.Sleep(ctx, time.Until(began.Add(m.period())), m.pollNow) {
			return nil
		}
		// If the lock fails too, Redis is away, and another leader would do no better.
		working := slices.ContainsFunc(queues, func(q *queueTasks) bool { return q.failingFor() < m.lease })
		if len(queues) > 0 && !working && m.candidate.HeldFor() >= m.lease {
			return errAllFail
		}
	}
}

// start runs a goroutine of the term, unless the term is over.
func (t *term) start(run func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.over {
		t.goroutines.Go(func() { run(t.ctx) })
	}
}

func (t *term) end(cancel context.CancelFunc) {
	t.current.CompareAndSwap(t, nil)
	t.mu.Lock()
	t.over = true
	t.mu.Unlock()
	cancel()
	t.goroutines.Wait()
	for _, q := range t.queues {
		q.forget()
	}
	for _, p := range t.pollers {
		p.forget()
	}
	t.store.Outages.Forget(pollLabel)
}

// follow returns the tasks of each of the named queues, and drops the tasks of all other queues.
func (t *term) follow(names []string) []*queueTasks {
	t.mu.Lock()
	defer t.mu.Unlock()
	queues := make([]*queueTasks, len(names))
	for i, name := range names {
		if t.queues[name] == nil {
			t.queues[name] = newQueueTasks(t, t.store.Queue(name))
		}
		queues[i] = t.queues[name]
	}
	if len(t.queues) > len(names) {
		maps.DeleteFunc(t.queues, func(name string, q *queueTasks) bool {
			_, kept := slices.BinarySearch(names, name)
			if !kept {
				q.queue.Forget()
			}
			return !kept
		})
	}
	return queues
}

// wake moves or sweeps a queue now, and reports whether the term knows it.
func (t *term) wake(queue string, sweep bool) bool {
	t.mu.Lock()
	q := t.queues[queue]
	t.mu.Unlock()
	if q != nil && sweep {
		q.sweeps.runBy(time.Now())
	} else if q != nil {
		q.moves.runBy(time.Now())
	}
	return q != nil
}

// sweepSome spreads the next queues' routine sweeps over a period. turn counts the routine sweeps
// so far, and sweepSome returns the new count.
func (t *term) sweepSome(queues []*queueTasks, turn int) int {
	n, now := min(len(queues), sweepsPerRound), time.Now()
	for i := range n {
		queues[(turn+i)%len(queues)].sweeps.runBy(now.Add(t.period() * time.Duration(i) / sweepsPerRound))
	}
	return turn + n
}
