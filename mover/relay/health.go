package relay

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

const (
	reportEvery = time.Second
	// forgetTimeout bounds the call that deletes the relay's state, so that a silent Redis does not
	// delay a stop. The state expires anyway.
	forgetTimeout = 200 * time.Millisecond
)

// A health is what a leading relay knows of its source. The relay stores it in Redis, where health
// checks, metrics and doctor read it.
type health struct {
	source, id string
	changed    chan struct{} // the relay has begun or ceased to fail

	mu        sync.Mutex
	caughtUp  time.Time // all that was due before this has been relayed
	err       error
	hasResult bool
}

// note records the result of a round that began at start.
func (h *health) note(start time.Time, p progress, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.hasResult || (err == nil) != (h.err == nil) {
		wait.Signal(h.changed)
	}
	h.err, h.hasResult = err, true
	switch {
	case err != nil || p.skipped:
	case p.more:
		h.caughtUp = start.Add(-p.waited)
	default:
		h.caughtUp = start
	}
}

func (h *health) state() store.RelayState {
	h.mu.Lock()
	defer h.mu.Unlock()
	state := store.RelayState{Source: h.source, ID: h.id, Lag: time.Since(h.caughtUp)}
	if h.err != nil {
		state.Error = fmt.Sprintf("%.500v", h.err)
	}
	return state
}

// report keeps the state in Redis until ctx ends. It runs beside the rounds, so that the reported
// lag grows while a round hangs.
func (h *health) report(ctx context.Context, s *store.Store, name string) {
	for wait.Sleep(ctx, reportEvery, h.changed) {
		if err := s.ReportRelay(ctx, name, h.state()); err != nil {
			s.Log.WithError(err).Debug("cannot report the relay's state")
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forgetTimeout)
	defer cancel()
	_ = s.ForgetRelay(ctx, name)
}
