// Package wait has the sleeps, wake-ups and backoff that every loop needs.
package wait

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

// Doubling returns the pause after the given failure, counted from 1. The pause starts at first,
// and doubles up to most.
func Doubling(first, most time.Duration, failure int) time.Duration {
	d := min(first, most)
	for ; failure > 1 && d < most; failure-- {
		d += min(d, most-d)
	}
	return d
}

// A Backoff paces attempts to reach Redis. Its cap is low because work should
// resume soon after Redis does. The zero value is ready.
type Backoff struct{ failures int }

// Next returns the pause before the next attempt.
func (b *Backoff) Next() time.Duration {
	b.failures++
	d := Doubling(5*time.Millisecond, 500*time.Millisecond, b.failures)
	return d/2 + rand.N(d/2)
}

// Reset notes a success.
func (b *Backoff) Reset() { b.failures = 0 }

// Sleep waits for d or a signal on wake, which may be nil. It reports false if
// ctx ends first.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Signal sends on wake unless a signal is waiting there already.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Deadline returns ctx's deadline or, when it has none, the time after fallback.
func Deadline(ctx context.Context, fallback time.Duration) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	return time.Now().Add(fallback)
}

// WithoutDeadline returns a context that ends when ctx does, but has no deadline and always ends
// with context.Canceled. Otherwise a loop that is stopped by a deadline would mistake the timeout
// of its last call for a slow server.
func WithoutDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	inner, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, cancel)
	if ctx.Err() != nil {
		cancel()
	}
	return inner, func() {
		stop()
		cancel()
	}
}

// A Group is a set of goroutines. Unlike a sync.WaitGroup, it allows Go and Wait to be called at
// the same time. The zero Group is ready to use.
type Group struct {
	mu      sync.Mutex
	running map[chan struct{}]bool
	closed  bool
}

// Go starts f and reports true, unless the group is closed.
func (g *Group) Go(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false
	}
	if g.running == nil {
		g.running = map[chan struct{}]bool{}
	}
	done := make(chan struct{})
	g.running[done] = true
	go func() {
		f()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.running, done)
		close(done)
	}()
	return true
}

// Wait waits for the goroutines that have been started so far.
func (g *Group) Wait() {
	g.mu.Lock()
	running := maps.Clone(g.running)
	g.mu.Unlock()
	for done := range running {
		<-done
	}
}

// Close stops new goroutines from starting, and waits for the running ones.
func (g *Group) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.Wait()
}

// Earliest returns the earlier of two times, where the zero time means no time.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
