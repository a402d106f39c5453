package conn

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

// wait pauses, and reports whether there is time for another attempt.
func (b *Backoff) wait(ctx context.Context, deadline time.Time) bool {
	return Sleep(ctx, min(b.Next(), time.Until(deadline)), nil) && time.Now().Before(deadline)
}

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
