package metrics

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// pingTimeout is under the second that a Kubernetes probe waits by default, so that the probe gets
// the reason for a failure.
const pingTimeout = 900 * time.Millisecond

// Healthz is the liveness check, an [http.HandlerFunc]. It answers 503 while a handler has run a
// whole timeout past its timeout, which a restart mends, and otherwise 200. It does not call Redis:
// no restart mends an outage.
func (m *Monitor) Healthz(w http.ResponseWriter, _ *http.Request) {
	var err error
	if process := m.events.state(); process.unhealthy {
		err = fmt.Errorf("a handler is a whole timeout over (%d have outlasted theirs): make it heed its context, and restart the worker", process.abandoned)
	}
	answer(w, err)
}

// Readyz is the readiness check, an [http.HandlerFunc]. It answers 200 if Redis
// answers a read within 900 ms, and otherwise 503 with the reason. It also answers
// 503 while a handler in this process fails to start, or a relay that leads in it fails,
// and gives such a relay's lag.
func (m *Monitor) Readyz(w http.ResponseWriter, _ *http.Request) {
	lags, err, _ := m.reads.Do("ping", func() (any, error) {
		// Not the request's context: other requests may be waiting for this answer.
		ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
		defer cancel()
		if err := m.client.Ping(ctx); err != nil {
			return nil, err
		}
		// A server that is still loading its data answers a ping, but not a read.
		if _, err := m.admin.Leader(ctx); err != nil {
			return nil, err
		}
		return m.checkRelays(ctx)
	})
	err = cmp.Or(err, m.events.state().notReady)
	answer(w, err)
	if err == nil {
		fmt.Fprint(w, lags)
	}
}

// checkRelays returns a line for each relay that leads in this process, or an error if such a
// relay is failing.
func (m *Monitor) checkRelays(ctx context.Context) (string, error) {
	leading := m.events.state().leading
	if len(leading) == 0 {
		return "", nil
	}
	relays, err := m.admin.Relays(ctx)
	var lines strings.Builder
	for _, r := range relays {
		if !leading[r.ID] {
			continue
		}
		lag := r.Lag.Round(time.Millisecond)
		if r.Error != "" {
			return "", fmt.Errorf("the relay of %q fails, and is up to %s behind: %s", r.Source, lag, r.Error)
		}
		fmt.Fprintf(&lines, "the relay of %q is %s behind\n", r.Source, lag)
	}
	return lines.String(), err
}

func answer(w http.ResponseWriter, err error) {
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "ok")
}
