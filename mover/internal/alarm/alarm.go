// Package alarm sleeps to the microsecond.
package alarm

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// lead is how long before the wake-up time the precise timer takes over. A plain timer in an idle
// program is never that late.
const lead = 2 * time.Millisecond

// SleepUntil waits for t or a signal on wake, and reports false if ctx ends first.
func SleepUntil(ctx context.Context, t time.Time, wake <-chan struct{}) bool {
	if early := t.Add(-lead); time.Now().Before(early) {
		if alive := wait.Sleep(ctx, time.Until(early), wake); !alive || time.Now().Before(early) {
			return alive
		}
	}
	if time.Now().Before(t) {
		defer wakeRuntimeAt(t)()
	}
	return wait.Sleep(ctx, time.Until(t), wake)
}
