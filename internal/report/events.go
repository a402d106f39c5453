// Package report writes to the log and delivers events to hooks, without flooding the log or
// blocking a loop.
package report

import (
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/wait"
)

const (
	maxBacklog = 10_000
	// flushTimeout keeps a hook that hangs from holding up a stop.
	flushTimeout = time.Second
)

// Events hands events to an application's hooks in the order added. It does so on a
// goroutine of its own, so that a slow hook cannot delay a renewal or a due job.
type Events[E any] struct {
	log     logrus.FieldLogger
	hooks   []func(E)
	added   chan struct{}
	backlog atomic.Int64

	mu      sync.Mutex
	pending []E
}

// NewEvents returns an event queue for the hooks. It ignores nil hooks.
func NewEvents[E any](log logrus.FieldLogger, hooks ...func(E)) *Events[E] {
	hooks = slices.DeleteFunc(slices.Clone(hooks), func(hook func(E)) bool { return hook == nil })
	return &Events[E]{log: log, hooks: hooks, added: make(chan struct{}, 1)}
}

// Heard reports whether there is a hook, and so whether events are worth making.
func (q *Events[E]) Heard() bool { return len(q.hooks) > 0 }

// Behind reports whether so many events are undelivered that their producer should wait for the hooks.
func (q *Events[E]) Behind() bool { return q.backlog.Load() > maxBacklog }

// Add queues an event. It never blocks.
func (q *Events[E]) Add(e E) {
	if !q.Heard() {
		return
	}
	q.backlog.Add(1)
	q.mu.Lock()
	q.pending = append(q.pending, e)
	q.mu.Unlock()
	wait.Signal(q.added)
}

// Start begins delivery. The function it returns delivers the remaining events and ends delivery.
func (q *Events[E]) Start() (stop func()) {
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-q.added:
				q.deliver()
			case <-stopping:
				q.deliver()
				return
			}
		}
	}()
	return func() {
		close(stopping)
		select {
		case <-done:
		case <-time.After(flushTimeout):
			q.log.WithField("events", q.backlog.Load()).Warn("stopping before the event hooks have caught up")
		}
	}
}

func (q *Events[E]) deliver() {
	q.mu.Lock()
	events := q.pending
	q.pending = nil
	q.mu.Unlock()
	for _, e := range events {
		for _, hook := range q.hooks {
			q.call(hook, e)
		}
		q.backlog.Add(-1)
	}
}

func (q *Events[E]) call(hook func(E), e E) {
	defer func() {
		if v := recover(); v != nil {
			q.log.WithField("stack", string(debug.Stack())).Errorf("an event hook panicked: %v", v)
		}
	}()
	hook(e)
}
