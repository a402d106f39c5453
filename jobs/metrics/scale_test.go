package metrics_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

func TestAnEmptyQueueCostsNoScript(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	s := siteAt(t, server.URL(), "shop")
	const queues = 500
	names := []any{"shop:queues"}
	for i := range queues {
		names = append(names, fmt.Sprint("tenant-", i))
	}
	server.Do(t, "SADD", names...)
	s.want(samples{`dueq_queue_up{queue="tenant-499"}`: 1, `dueq_queue_limited{queue="tenant-0"}`: 0})
	if calls := fmt.Sprintf("%s", server.Do(t, "INFO", "commandstats")); strings.Contains(calls, "cmdstat_eval") {
		t.Errorf("a scrape ran scripts:\n%s", calls)
	}
}

func TestARelayWhoseSourceIsAway(t *testing.T) {
	s := newSite(t)
	server := testredis.Start(t)
	source := testkit.Open(t, server.URL(), jobs.Config{})
	// A step gives up after twice its client's timeout.
	c := testkit.Open(t, testredis.URL(t), jobs.Config{Namespace: s.namespace, Timeout: time.Second})
	stop := s.background(func(ctx context.Context) error {
		return relay.Zset(ctx, c, relay.ZsetConfig{Key: "old", Source: source, OnEvent: s.Observe})
	})
	other := siteAt(t, testredis.URL(t), s.namespace)
	labels := fmt.Sprintf(`{source="zset:old@%s"}`, server.Addr())
	doctorSays := func(status jobs.Severity) bool {
		all, err := other.client.Diagnose(t.Context())
		return err == nil && slices.ContainsFunc(all, func(d jobs.Diagnosis) bool { return d.Check == "relays" && d.Status == status })
	}
	other.await("dueq_relay_up"+labels, 1)
	s.wantPage("/readyz", http.StatusOK, "behind")

	server.Kill()
	other.await("dueq_relay_up"+labels, 0)
	s.wantPage("/readyz", http.StatusServiceUnavailable, server.Addr())
	other.wantPage("/readyz", http.StatusOK, "ok")
	if lag := other.scrape()["dueq_relay_lag_seconds"+labels]; lag < 1 || !doctorSays(jobs.SeverityProblem) {
		t.Errorf("the lag is %v, or doctor sees no problem", lag)
	}
	key := s.namespace + ":relays"
	if left, _ := testredis.Do(t, key, "PTTL", key).(int64); left <= 0 {
		t.Errorf("the state's time to live is %d", left)
	}

	server.Restart()
	testredis.Eventually(t, "the relay is well", func() bool { return doctorSays(jobs.SeverityOK) && s.get("/readyz").Code == http.StatusOK })
	stop()
	testredis.Eventually(t, "the relay is forgotten", func() bool { return other.scrape().count("dueq_relay_") == 0 })
}
