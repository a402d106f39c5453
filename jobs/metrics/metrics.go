// Package metrics gives a process Prometheus metrics and health checks.
//
//	m := metrics.New(c)
//	r.OnEvent(m.Observe)
//	go http.ListenAndServe(":9100", m.Handler()) // /metrics, /healthz and /readyz
//
// An application that has a registry and a server of its own registers the
// [Monitor] as a collector, and mounts [Monitor.Healthz] and [Monitor.Readyz].
//
// What is read from Redis describes the whole namespace, and is the same in
// every process: aggregate it with max. What comes from events describes this
// process: aggregate it with sum. docs/monitoring.md lists both.
package metrics

import (
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/singleflight"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// A Monitor watches one client's namespace, and the pools, movers and relays
// whose events it is given. It is a [prometheus.Collector], and is safe for
// concurrent use.
type Monitor struct {
	client *jobs.Client
	admin  admin.Admin
	events *eventMetrics
	// reads makes requests that overlap share one call to Redis.
	reads singleflight.Group
}

// New returns a monitor for c. It calls Redis only when asked for metrics or readiness.
func New(c *jobs.Client) *Monitor {
	return &Monitor{client: c, admin: admin.New(c), events: newEventMetrics()}
}

// Observe counts an event. Give it to [jobs.Registry.OnEvent], and to the OnEvent of each mover and
// relay that runs by itself. A pool's own mover does not need it: its events reach the registry's
// hooks, and would count twice.
func (m *Monitor) Observe(e jobs.Event) { m.events.observe(e) }

// Describe implements [prometheus.Collector].
func (m *Monitor) Describe(ch chan<- *prometheus.Desc) {
	for _, d := range descs {
		ch <- d
	}
	for _, v := range m.events.vectors() {
		v.Describe(ch)
	}
}

// Collect implements [prometheus.Collector]. It waits at most 3 s for Redis, and
// never fails: what it cannot read is left out, and dueq_redis_up or
// dueq_queue_up is 0.
func (m *Monitor) Collect(ch chan<- prometheus.Metric) {
	s, _, _ := m.reads.Do("scrape", func() (any, error) { return m.read(), nil })
	process := m.events.state()
	s.(snapshot).collect(ch, process)
	ch <- gauge(abandonedNow, float64(process.abandoned))
	ch <- gauge(locksHeld, float64(len(process.leading)))
	for _, v := range m.events.vectors() {
		v.Collect(ch)
	}
}

// Handler serves /metrics, /healthz and /readyz. The metrics include those of the Go runtime and
// the process.
func (m *Monitor) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", m.Healthz)
	mux.HandleFunc("GET /readyz", m.Readyz)
	return mux
}

// label makes a name fit to be a label's value, which must be UTF-8. Names that
// differ stay different, since two series with the same labels fail a scrape.
func label(name string) string {
	if !utf8.ValidString(name) || strings.HasPrefix(name, `"`) {
		return strconv.Quote(name)
	}
	return name
}

// descs has the description of every metric that is computed at each scrape.
var descs []*prometheus.Desc

// desc describes a metric, and adds it to descs. It is only for package-level variables.
func desc(name, help string, labels ...string) *prometheus.Desc {
	d := prometheus.NewDesc(name, help, labels, nil)
	descs = append(descs, d)
	return d
}

func gauge(d *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
