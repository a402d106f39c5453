package leader

import (
	"context"
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

var errLeaseOver = errors.New("the lease is over")

// A term is one call of lead. A nil *term means no term, and every method but endAt accepts it.
type term struct {
	cancel context.CancelCauseFunc
	cause  func() error
	expiry *time.Timer
	done   chan struct{}
	err    error // set before done is closed
}

// startTerm calls lead, and signals wake when it returns.
func startTerm(ctx context.Context, lead func(context.Context) error, wake chan<- struct{}) *term {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &term{cancel: cancel, cause: func() error { return context.Cause(ctx) }, done: make(chan struct{})}
	go func() {
		defer wait.Signal(wake)
		defer close(t.done)
		t.err = lead(ctx)
	}()
	return t
}

// endAt sets when the term's context ends. A timer does that, so that a renewal
// which hangs cannot prolong the term.
func (t *term) endAt(end time.Time) {
	if t.expiry == nil {
		t.expiry = time.AfterFunc(time.Until(end), func() { t.cancel(errLeaseOver) })
	} else {
		t.expiry.Reset(time.Until(end))
	}
}

func (t *term) expired() bool { return t != nil && errors.Is(t.cause(), errLeaseOver) }

// returnedEarly reports whether lead has returned without being told to.
func (t *term) returnedEarly() bool {
	if t == nil {
		return false
	}
	select {
	case <-t.done:
		return t.cause() == nil
	default:
		return false
	}
}

// end tells lead to return, and waits until it has.
func (t *term) end() {
	if t == nil {
		return
	}
	if t.expiry != nil {
		t.expiry.Stop()
	}
	t.cancel(nil)
	<-t.done
}
