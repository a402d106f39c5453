package metrics

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// pingTimeout is under the second that a Kubernetes probe waits by default, so
// that the probe hears the reason.
const pingTimeout = 900 * time.Millisecond

// Healthz is the liveness check, an [http.HandlerFunc]. It answers 503 while a
// pool's abandoned handlers have piled up, which a restart mends, and otherwise
// 200. It does not call Redis: no restart mends an outage.
func (m *Monitor) Healthz(w http.ResponseWriter, _ *http.Request) {
	var err error
	if abandoned, unhealthy := m.events.health(); unhealthy {
		err = fmt.Errorf("abandoned handlers have piled up (%d): make them heed their context, and restart the worker", abandoned)
	}
	answer(w, err)
}

// Readyz is the readiness check, an [http.HandlerFunc]. It answers 200 if Redis
// answers a read within 900 ms, and otherwise 503 with the reason.
func (m *Monitor) Readyz(w http.ResponseWriter, _ *http.Request) {
	_, err, _ := m.reads.Do("ping", func() (any, error) {
		// Not the request's context: other requests may be waiting for this answer.
		ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
		defer cancel()
		if err := m.client.Ping(ctx); err != nil {
			return nil, err
		}
		// A server that is still loading its data answers a ping, but not a read.
		return m.client.Leader(ctx)
	})
	answer(w, err)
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
