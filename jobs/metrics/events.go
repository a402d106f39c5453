package metrics

import (
	"fmt"
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dueq-go/dueq/jobs"
)

// Producers choose the names of kinds, and may put an order number in a name. So only the first
// maxKinds pairs of queue and kind get their own label, and the rest are labelled otherKind. Kinds
// that no handler in this process has run get at most half of the labels, so that they cannot crowd
// out the kinds that matter.
const (
	maxKinds  = 200
	otherKind = "(other)"
)

var (
	latenessBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 1800, 7200}
	durationBuckets = []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 1800}

	abandonedNow = desc("dueq_abandoned_handlers", "Handlers in this process that outlived their timeout and have not returned.")
	locksHeld    = desc("dueq_locks_held", "Movers and relays in this process that lead.")
)

// eventMetrics accumulates this process's events into metrics.
type eventMetrics struct {
	outcomes, trimmed, mended *prometheus.CounterVec
	lateness, duration        *prometheus.HistogramVec

	mu     sync.Mutex
	series map[queueKind]*series
	kinds  int // counts the series that have a kind label of their own
	// These maps are keyed by the id of a pool, mover or relay, since a process may have several.
	abandoned          map[string]int
	unhealthy, leading map[string]bool
	notReady           map[poolQueue]bool
}

type poolQueue struct{ pool, queue string }

type queueKind struct{ queue, kind string }

// A series keeps the metrics of one queue and kind, so that an event hashes no labels.
type series struct {
	queueKind          // as labels
	outcomes           map[jobs.EventType]prometheus.Counter
	lateness, duration prometheus.Observer // nil until a handler has run
}

func newEventMetrics() *eventMetrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	return &eventMetrics{
		outcomes: counter("dueq_outcomes_total", "What became of jobs in this process.", "queue", "kind", "outcome"),
		trimmed:  counter("dueq_trimmed_jobs_total", "Dead jobs that this process deleted for their age or number.", "queue"),
		mended:   counter("dueq_mended_total", "Stranded jobs and other damage that this process's audit has mended.", "queue"),
		lateness: histogram("dueq_job_lateness_seconds", "From the time a run was due to its start.", latenessBuckets, "queue"),
		duration: histogram("dueq_job_duration_seconds", "From the start of a run to its end.", durationBuckets, "queue", "kind"),
		series:   map[queueKind]*series{}, abandoned: map[string]int{}, unhealthy: map[string]bool{}, leading: map[string]bool{},
		notReady: map[poolQueue]bool{},
	}
}

func (m *eventMetrics) observe(e jobs.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e.Type {
	case jobs.EventDone, jobs.EventAgain, jobs.EventFailed, jobs.EventDead, jobs.EventSnoozed, jobs.EventParked,
		jobs.EventPutOff, jobs.EventReleased, jobs.EventRecovered, jobs.EventLost:
		m.outcome(e)
	case jobs.EventTrimmed:
		m.trimmed.WithLabelValues(label(e.Queue)).Add(float64(max(e.Count, 0)))
	case jobs.EventMended:
		m.mended.WithLabelValues(label(e.Queue)).Add(float64(max(e.Count, 0)))
	case jobs.EventAbandoned, jobs.EventReturned:
		m.abandoned[e.Worker] = e.Count
		if e.Count == 0 {
			delete(m.abandoned, e.Worker)
		}
	case jobs.EventUnhealthy:
		m.unhealthy[e.Worker] = true
	case jobs.EventHealthy:
		delete(m.unhealthy, e.Worker)
	case jobs.EventNotReady:
		m.notReady[poolQueue{e.Worker, e.Queue}] = true
	case jobs.EventReady:
		delete(m.notReady, poolQueue{e.Worker, e.Queue})
	case jobs.EventLeading:
		m.leading[e.Worker] = true
	case jobs.EventFollowing:
		delete(m.leading, e.Worker)
	default:
	}
}

func (m *eventMetrics) outcome(e jobs.Event) {
	// A job that is put off has a start if its payload was tried, but it has not run.
	ran := !e.Start.IsZero() && e.Type != jobs.EventPutOff
	s := m.seriesOf(queueKind{e.Queue, e.Kind}, ran)
	counter := s.outcomes[e.Type]
	if counter == nil {
		counter = m.outcomes.WithLabelValues(s.queue, s.kind, string(e.Type))
		s.outcomes[e.Type] = counter
	}
	counter.Inc()
	if !ran {
		return
	}
	if s.duration == nil {
		s.lateness, s.duration = m.lateness.WithLabelValues(s.queue), m.duration.WithLabelValues(s.queue, s.kind)
	}
	// Due is this run's due time, so a backoff or a snooze is not lateness.
	s.lateness.Observe(max(e.Start.Sub(e.Due), 0).Seconds())
	s.duration.Observe(max(e.End.Sub(e.Start), 0).Seconds())
}

func (m *eventMetrics) seriesOf(key queueKind, ran bool) *series {
	if s := m.series[key]; s != nil {
		return s
	}
	if m.kinds < maxKinds/2 || ran && m.kinds < maxKinds {
		m.kinds++
	} else {
		key.kind = otherKind
	}
	if m.series[key] == nil {
		m.series[key] = &series{queueKind: queueKind{label(key.queue), label(key.kind)}, outcomes: map[jobs.EventType]prometheus.Counter{}}
	}
	return m.series[key]
}

// A processState is the state of this process's pools, movers and relays at one instant.
type processState struct {
	abandoned int // handlers that outlived their timeout
	unhealthy bool
	leading   map[string]bool // by the id of a mover or relay
	// notReady is set if a pool's handler fails to start. It leaves out the handler's output, since
	// a readiness check asks for no token.
	notReady error
}

func (m *eventMetrics) state() processState {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := processState{unhealthy: len(m.unhealthy) > 0, leading: maps.Clone(m.leading)}
	for _, n := range m.abandoned {
		s.abandoned += n
	}
	for p := range m.notReady {
		s.notReady = fmt.Errorf("the handler of the queue %q fails to start: the log, the dashboard and `dueq doctor` have its output", p.queue)
		break
	}
	return s
}

func (m *eventMetrics) vectors() []prometheus.Collector {
	return []prometheus.Collector{m.outcomes, m.trimmed, m.mended, m.lateness, m.duration}
}
