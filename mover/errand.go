package mover

import (
	"context"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/mover/internal/alarm"
)

// An errand is work that one queue needs from time to time. It has a goroutine
// only while a time is set, so an idle queue costs none. Its steps never overlap.
type errand struct {
	term *term
	// step does the work once, and returns when to do it again, or zero.
	step func(context.Context) time.Time

	mu      sync.Mutex
	at      time.Time // of the next step, or zero
	running bool
	sooner  chan struct{}
}

// by makes sure that a step is taken at t or before. A zero t asks for none.
func (e *errand) by(t time.Time) {
	if t.IsZero() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.at.IsZero() && !t.Before(e.at) {
		return
	}
	e.at = t
	if e.running {
		wait.Signal(e.sooner)
		return
	}
	e.running, e.sooner = true, make(chan struct{}, 1)
	e.term.start(e.run)
}

func (e *errand) run(ctx context.Context) {
	for at := e.next(); !at.IsZero() && ctx.Err() == nil; at = e.next() {
		if time.Now().Before(at) {
			alarm.SleepUntil(ctx, at, e.sooner)
			continue
		}
		e.begin()
		e.by(e.step(ctx))
	}
}

// next returns the time of the next step. If there is none, the goroutine must end.
func (e *errand) next() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running = !e.at.IsZero()
	return e.at
}

// begin clears the time, so that whoever asks during a step gets another.
func (e *errand) begin() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.at = time.Time{}
}
