//go:build !linux

package mover

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// sleepUntil waits for t or a signal on wake, and reports false if ctx ends first.
func sleepUntil(ctx context.Context, t time.Time, wake <-chan struct{}) bool {
	return conn.Sleep(ctx, time.Until(t), wake)
}
