//go:build !linux

package alarm

import "time"

// rouseAt has nothing to do where the runtime's own wait is finer than a millisecond.
func rouseAt(time.Time) (stop func()) { return func() {} }
