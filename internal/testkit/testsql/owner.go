package testsql

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// An Owner is as much of a test as this package needs, for a program that is no test.
type Owner struct {
	testing.TB
	// OnFailure is told why a server cannot do its work, and must not return.
	OnFailure func(error)

	cleanups []func()
}

// Helper does nothing.
func (*Owner) Helper() {}

// Fatal calls OnFailure.
func (o *Owner) Fatal(args ...any) { o.OnFailure(errors.New(fmt.Sprint(args...))) }

// Fatalf calls OnFailure.
func (o *Owner) Fatalf(format string, args ...any) { o.OnFailure(fmt.Errorf(format, args...)) }

// Skipf calls OnFailure.
func (o *Owner) Skipf(format string, args ...any) { o.Fatalf(format, args...) }

// Cleanup adds to what End does.
func (o *Owner) Cleanup(f func()) { o.cleanups = append(o.cleanups, f) }

// End ends the servers that it owns.
func (o *Owner) End() {
	for _, f := range slices.Backward(o.cleanups) {
		f()
	}
}
