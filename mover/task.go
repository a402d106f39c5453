package mover

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/mover/internal/alarm"
)

// A task is work that one queue needs from time to time. It has a goroutine only while a time is
// set, so an idle queue costs no goroutine. A task never runs concurrently with itself.
type task struct {
	term *term
	// do does the work once, and returns when to do it again, or zero.
	do func(context.Context) time.Time

	mu      sync.Mutex
	at      time.Time // when to run next, or zero
	running bool
	sooner  chan struct{}
}

// runBy runs the task no later than t. A zero t asks for nothing.
func (k *task) runBy(t time.Time) {
	if t.IsZero() {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.at.IsZero() && !t.Before(k.at) {
		return
	}
	k.at = t
	if k.running {
		wait.Signal(k.sooner)
		return
	}
	k.running, k.sooner = true, make(chan struct{}, 1)
	k.term.start(k.run)
}

func (k *task) run(ctx context.Context) {
	for at := k.next(); !at.IsZero() && ctx.Err() == nil; at = k.next() {
		if time.Now().Before(at) {
			alarm.SleepUntil(ctx, at, k.sooner)
			continue
		}
		k.begin()
		k.runBy(k.do(ctx))
	}
}

// next returns when to run next. If that is zero, the goroutine must end.
func (k *task) next() time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.running = !k.at.IsZero()
	return k.at
}

// begin clears the time, so that a request during a run causes another run.
func (k *task) begin() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.at = time.Time{}
}

// routineAtOnce is the most routine tasks that run at once on a server. It leaves a quarter of the
// connections for moves and ticks.
const routineAtOnce = conn.MaxPerServer * 3 / 4

// runRoutine does work that can wait: a routine sweep or a sample. Every queue has such work, and
// an outage or a slow server lets it pile up. So if too many routine tasks are under way,
// runRoutine returns a later time to try again instead of waiting in line.
func (l *queueTasks) runRoutine(ctx context.Context, do func(context.Context) time.Time) time.Time {
	underWay := &l.heartbeat(ctx).routineTasks
	defer underWay.Add(-1)
	if underWay.Add(1) > routineAtOnce {
		return soonIn(rand.N(l.period())) // at random, so that the same queues are not always postponed
	}
	return do(ctx)
}
