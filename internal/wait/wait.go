// Package wait has the sleeps, wake-ups and backoff that every loop needs.
package wait

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Backoff paces attempts to reach Redis. Its cap is low because work should
// resume soon after Redis does. The zero value is ready.
type Backoff struct{ last time.Duration }

// Next returns the pause before the next attempt.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, 5*time.Millisecond), 500*time.Millisecond)
	return b.last/2 + rand.N(b.last/2)
}

// Reset notes a success.
func (b *Backoff) Reset() { b.last = 0 }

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
