//go:build !linux

package alarm

import "time"

// wakeRuntimeAt has nothing to do where the runtime's own wait is finer than a millisecond.
func wakeRuntimeAt(time.Time) (stop func()) { return func() {} }
