package mover

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/mover/internal/alarm"
)

// A task is work that the leader does from time to time, for one queue or one server. It has a
// goroutine only while a time is set, so an idle queue costs no goroutine. A task never runs
// concurrently with itself.
type task struct {
	callHistory
	term *term
	name string // in the log of outages
	// do does the work once, and returns when to do it again, or zero.
	do func(context.Context) time.Time

	mu      sync.Mutex
	at      time.Time // when to run next, or zero
	running bool
	sooner  chan struct{}
}

// report tells the log of outages how the task's last run went.
func (k *task) report(err error) { k.term.store.Outages.Note(k.name, err) }

// forget takes the task out of the log of outages.
func (k *task) forget() { k.term.store.Outages.Forget(k.name) }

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

// callHistory is how one sort of call has gone lately.
type callHistory struct {
	backoff      wait.Backoff
	failingSince atomic.Pointer[time.Time]
}

// note records an attempt, and after a failure returns when to try again.
func (h *callHistory) note(err error) (retry time.Time) {
	if err == nil {
		h.backoff.Reset()
		h.failingSince.Store(nil)
		return time.Time{}
	}
	now := time.Now()
	h.failingSince.CompareAndSwap(nil, &now)
	return now.Add(h.backoff.Next())
}

func (h *callHistory) failingFor() time.Duration {
	if since := h.failingSince.Load(); since != nil {
		return max(time.Since(*since), 1)
	}
	return 0
}
