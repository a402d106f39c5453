package mover

import (
	"context"
	"syscall"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// sleepUntil waits for t or a signal on wake, and reports false if ctx ends first.
//
// On Linux an idle Go program's timers are up to a millisecond late, which would
// be half of a job's lateness. So the kernel times the last millisecond.
func sleepUntil(ctx context.Context, t time.Time, wake <-chan struct{}) bool {
	if !conn.Sleep(ctx, time.Until(t)-time.Millisecond, wake) {
		return false
	}
	if rest := time.Until(t); 0 < rest && rest <= time.Millisecond {
		spec := syscall.NsecToTimespec(int64(rest))
		_ = syscall.Nanosleep(&spec, nil) // if interrupted, the move finds nothing due and says how long is left
	}
	return true
}
