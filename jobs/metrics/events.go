package metrics

import (
	"fmt"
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

// A tally is what this process's events add up to.
type tally struct {
	outcomes, trimmed, mended *prometheus.CounterVec
	lateness, duration        *prometheus.HistogramVec

	mu     sync.Mutex
	series map[queueKind]*series
	kinds  int // the series that are not otherKind's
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

func newTally() *tally {
	return &tally{
		outcomes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "dueq_outcomes_total", Help: "What became of jobs in this process.",
		}, []string{"queue", "kind", "outcome"}),
		trimmed: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "dueq_trimmed_jobs_total", Help: "Dead jobs that this process deleted for their age or number.",
		}, []string{"queue"}),
		mended: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "dueq_mended_total", Help: "Stranded jobs and other damage that this process's audit has mended.",
		}, []string{"queue"}),
		lateness: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dueq_job_lateness_seconds", Help: "From the time a run was due to its start.", Buckets: latenessBuckets,
		}, []string{"queue"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dueq_job_duration_seconds", Help: "From the start of a run to its end.", Buckets: durationBuckets,
		}, []string{"queue", "kind"}),
		series: map[queueKind]*series{}, abandoned: map[string]int{}, unhealthy: map[string]bool{}, leading: map[string]bool{},
		notReady: map[poolQueue]bool{},
	}
}

func (t *tally) observe(e jobs.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch e.Type {
	case jobs.EventDone, jobs.EventAgain, jobs.EventFailed, jobs.EventDead, jobs.EventSnoozed, jobs.EventParked,
		jobs.EventPutOff, jobs.EventReleased, jobs.EventRecovered, jobs.EventLost:
		t.outcome(e)
	case jobs.EventTrimmed:
		t.trimmed.WithLabelValues(label(e.Queue)).Add(float64(max(e.Count, 0)))
	case jobs.EventMended:
		t.mended.WithLabelValues(label(e.Queue)).Add(float64(max(e.Count, 0)))
	case jobs.EventAbandoned, jobs.EventReturned:
		t.abandoned[e.Worker] = e.Count
		if e.Count == 0 {
			delete(t.abandoned, e.Worker)
		}
	case jobs.EventUnhealthy:
		t.unhealthy[e.Worker] = true
	case jobs.EventHealthy:
		delete(t.unhealthy, e.Worker)
	case jobs.EventNotReady:
		t.notReady[poolQueue{e.Worker, e.Queue}] = true
	case jobs.EventReady:
		delete(t.notReady, poolQueue{e.Worker, e.Queue})
	case jobs.EventLeading:
		t.leading[e.Worker] = true
	case jobs.EventFollowing:
		delete(t.leading, e.Worker)
	default:
	}
}

func (t *tally) outcome(e jobs.Event) {
	// A job that is put off has a start if its payload was tried, but it has not run.
	ran := !e.Start.IsZero() && e.Type != jobs.EventPutOff
	s := t.seriesOf(queueKind{e.Queue, e.Kind}, ran)
	counter := s.outcomes[e.Type]
	if counter == nil {
		counter = t.outcomes.WithLabelValues(s.queue, s.kind, string(e.Type))
		s.outcomes[e.Type] = counter
	}
	counter.Inc()
	if !ran {
		return
	}
	if s.duration == nil {
		s.lateness, s.duration = t.lateness.WithLabelValues(s.queue), t.duration.WithLabelValues(s.queue, s.kind)
	}
	// Due is this run's due time, so a backoff or a snooze is not lateness.
	s.lateness.Observe(max(e.Start.Sub(e.Due), 0).Seconds())
	s.duration.Observe(max(e.End.Sub(e.Start), 0).Seconds())
}

func (t *tally) seriesOf(key queueKind, ran bool) *series {
	if s := t.series[key]; s != nil {
		return s
	}
	if t.kinds < maxKinds/2 || ran && t.kinds < maxKinds {
		t.kinds++
	} else {
		key.kind = otherKind
	}
	if t.series[key] == nil {
		t.series[key] = &series{queueKind: queueKind{label(key.queue), label(key.kind)}, outcomes: map[jobs.EventType]prometheus.Counter{}}
	}
	return t.series[key]
}

func (t *tally) health() (abandoned int, unhealthy bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.abandoned {
		abandoned += n
	}
	return abandoned, len(t.unhealthy) > 0
}

// checkHandlers returns an error if a pool is not ready. The error leaves out the handler's output,
// since a readiness check asks for no token.
func (t *tally) checkHandlers() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for p := range t.notReady {
		return fmt.Errorf("the handler of the queue %q fails to start: the log, the dashboard and `dueq doctor` have its output", p.queue)
	}
	return nil
}

func (t *tally) leads(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.leading[id]
}

func (t *tally) leadsAny() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.leading) > 0
}

func (t *tally) vectors() []prometheus.Collector {
	return []prometheus.Collector{t.outcomes, t.trimmed, t.mended, t.lateness, t.duration}
}

func (t *tally) describe(ch chan<- *prometheus.Desc) {
	ch <- abandonedNow
	ch <- locksHeld
	for _, v := range t.vectors() {
		v.Describe(ch)
	}
}

func (t *tally) collect(ch chan<- prometheus.Metric) {
	abandoned, _ := t.health()
	t.mu.Lock()
	locks := len(t.leading)
	t.mu.Unlock()
	ch <- gauge(abandonedNow, float64(abandoned))
	ch <- gauge(locksHeld, float64(locks))
	for _, v := range t.vectors() {
		v.Collect(ch)
	}
}
