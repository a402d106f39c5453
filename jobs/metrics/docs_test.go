package metrics_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

func TestTheManualHasEveryMetricAndNoOther(t *testing.T) {
	testredis.NeedReal(t) // the embedded server says nothing of replicas
	s := newSite(t)
	s.schedule(jobs.Request{Ref: jobs.Ref{Kind: "mail"}})
	s.Observe(run(jobs.EventDone, "mail", 0, 0))
	s.Observe(jobs.Event{Type: jobs.EventTrimmed, Count: 1})
	s.Observe(jobs.Event{Type: jobs.EventMended, Count: 1})
	s.background(func(ctx context.Context) error {
		return relay.Zset(ctx, s.client, relay.ZsetConfig{Key: s.namespace + ":old", Queue: "old", Kind: "old"})
	})
	s.await(fmt.Sprintf(`dueq_relay_up{source="zset:%s:old"}`, s.namespace), 1)
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(s.Monitor)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	described := make(chan *prometheus.Desc, 100)
	s.Describe(described)
	if len(described) != len(families) {
		t.Fatalf("%d metrics are described, and this test makes %d appear", len(described), len(families))
	}
	if problems, err := promlint.NewWithMetricFamilies(families).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("the names break Prometheus's rules: %v, %v", problems, err)
	}

	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, f := range families {
		var labels []string
		for _, l := range f.GetMetric()[0].GetLabel() {
			labels = append(labels, "`"+l.GetName()+"`")
		}
		row := fmt.Sprintf("| `%s` | %s |", f.GetName(), strings.ToLower(f.GetType().String()))
		_, rest, found := strings.Cut(string(manual), row)
		cell, _, _ := strings.Cut(rest, "|")
		if listed := strings.Fields(strings.ReplaceAll(cell, ",", "")); !found || !slices.Equal(slices.Sorted(slices.Values(listed)), labels) {
			t.Errorf("the manual lacks the row %s %s |", row, strings.Join(labels, ", "))
		}
		names = append(names, f.GetName())
	}
	alerts, err := os.ReadFile("../../docs/deploy/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`dueq_\w+`).FindAllString(string(manual)+string(alerts), -1) {
		if !slices.Contains(names, strings.TrimSuffix(name, "_bucket")) {
			t.Errorf("the manual names %s, which is no metric", name)
		}
	}
}
