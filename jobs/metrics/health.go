package metrics

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
)

// pingTimeout is under the second that a Kubernetes probe waits by default, so that the probe gets
// the reason for a failure.
const pingTimeout = 900 * time.Millisecond

// Healthz is the liveness check, an [http.HandlerFunc]. It answers 503 while a
// handler is a whole timeout over, which a restart mends, and otherwise
// 200. It does not call Redis: no restart mends an outage.
func (m *Monitor) Healthz(w http.ResponseWriter, _ *http.Request) {
	var err error
	if abandoned, unhealthy := m.events.health(); unhealthy {
		err = fmt.Errorf("a handler is a whole timeout over (%d have outlasted theirs): make it heed its context, and restart the worker", abandoned)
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
		if _, err := admin.New(m.client).Leader(ctx); err != nil {
			return nil, err
		}
		return m.checkRelays(ctx)
	})
	err = cmp.Or(err, m.events.checkHandlers())
	answer(w, err)
	if err == nil {
		fmt.Fprint(w, lags)
	}
}

// checkRelays returns a line for each relay that leads in this process, or the failure of one.
func (m *Monitor) checkRelays(ctx context.Context) (string, error) {
	if !m.events.leadsAny() {
		return "", nil
	}
	relays, err := admin.New(m.client).Relays(ctx)
	var lines strings.Builder
	for _, r := range relays {
		if !m.events.leads(r.ID) {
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
