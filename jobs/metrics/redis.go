package metrics

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/jobs"
)

// readTimeout is well under the 10 s that Prometheus waits by default, so that the process's own
// metrics are still scraped when Redis does not answer.
const readTimeout = 3 * time.Second

var (
	redisUp         = desc("dueq_redis_up", "1 if Redis answered this scrape with the list of queues.")
	unprotected     = desc("dueq_redis_unprotected", "1 if the primary is meant to have replicas, and none confirms changes.", "server")
	moverLeads      = desc("dueq_mover_leading", "1 if any mover holds the lock.")
	leadsHere       = desc("dueq_mover_leading_here", "1 if the mover that holds the lock is in this process.")
	queueUp         = desc("dueq_queue_up", "1 if the queue could be read.", "queue")
	queueJobs       = desc("dueq_queue_jobs", "Jobs in each state.", "queue", "state")
	queueRetrying   = desc("dueq_queue_retrying", "Scheduled and ready jobs whose last attempt failed.", "queue")
	queueCapacity   = desc("dueq_queue_capacity", "How many jobs may be scheduled or ready, or 0 for any number.", "queue")
	queueLate       = desc("dueq_queue_oldest_overdue_seconds", "How long the oldest job that is due and has not started has waited.", "queue")
	queueOldest     = desc("dueq_queue_oldest_running_seconds", "How long the oldest processing job has run.", "queue")
	queuePaused     = desc("dueq_queue_paused", "1 if the queue is paused.", "queue")
	queueDeadInLine = desc("dueq_queue_dead_in_line", "Dead jobs that hold their group's line.", "queue")
	queueLimited    = desc("dueq_queue_limited", "1 if the queue's rate or concurrency limit is holding ready jobs back.", "queue")
	queuePools      = desc("dueq_queue_workers", "Pools that have a lease on the queue.", "queue")
	queueTotals     = desc("dueq_queue_outcomes_total", "Outcomes in all processes since the queue began. Done includes again.", "queue", "outcome")
	queueFinding    = desc("dueq_queue_finding", "1 for each check of the doctor that says why the queue's jobs wait or fail.", "queue", "check", "severity")
	queuesUnread    = desc("dueq_queues_unread", "Queues that this scrape had no time to read.")
	relayUp         = desc("dueq_relay_up", "1 if the last step of the source's leading relay succeeded.", "source")
	relayLag        = desc("dueq_relay_lag_seconds", "How long the source's oldest due entry has waited; at most, while it cannot be read.", "source")
)

// totals are reported from 0, because increase() misses the increment that makes a series appear.
var totals = []jobs.EventType{jobs.EventDone, jobs.EventFailed, jobs.EventDead, jobs.EventRecovered, jobs.EventCancelled}

// A snapshot is what one scrape found in Redis.
type snapshot struct {
	queues              []admin.Queue
	troubles            []doctor.Finding
	relays              []admin.Relay
	leader              string
	unprotected         map[string]bool
	listed, leaderKnown bool
}

func (m *Monitor) read() (s snapshot) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	// Ping first, because any other call would wait out its timeout for Redis to come back.
	if m.client.Ping(ctx) != nil {
		return s
	}
	// Read concurrently, so that one lost shard of a cluster does not use up the time of the other
	// reads.
	var reads sync.WaitGroup
	reads.Go(func() {
		id, err := m.admin.Leader(ctx)
		s.leader, s.leaderKnown = id, err == nil
	})
	reads.Go(func() { s.relays, _ = m.admin.Relays(ctx) }) // after an error there are none to report
	reads.Go(func() { s.unprotected, _ = m.admin.Unprotected(ctx) })
	queues, err := m.admin.Queues(ctx)
	s.queues, s.listed = queues, err == nil
	s.troubles = m.admin.Troubles(ctx, queues)
	reads.Wait()
	return s
}

// collect leaves out what is unknown: a zero would say that nothing is late.
func (s snapshot) collect(ch chan<- prometheus.Metric, process processState) {
	ch <- gauge(redisUp, oneIf(s.listed))
	for server, isUnprotected := range s.unprotected {
		ch <- gauge(unprotected, oneIf(isUnprotected), label(server))
	}
	if s.leaderKnown {
		ch <- gauge(moverLeads, oneIf(s.leader != ""))
		// Relays send EventLeading as movers do, but a relay's id is never in the movers' lock.
		ch <- gauge(leadsHere, oneIf(process.leading[s.leader]))
	}
	worst := map[string]admin.Relay{} // outboxes on several servers can have one name
	for _, r := range s.relays {
		other := worst[r.Source]
		worst[r.Source] = admin.Relay{Source: r.Source, Lag: max(r.Lag, other.Lag), Error: cmp.Or(r.Error, other.Error)}
	}
	for _, r := range worst {
		ch <- gauge(relayUp, oneIf(r.Error == ""), label(r.Source))
		ch <- gauge(relayLag, r.Lag.Seconds(), label(r.Source))
	}
	if s.listed {
		s.collectQueues(ch)
		s.collectTroubles(ch)
	}
}

func (s snapshot) collectQueues(ch chan<- prometheus.Metric) {
	unread := 0
	for _, q := range s.queues {
		if errors.Is(q.Err, admin.ErrOutOfTime) { // the scrape's own slowness is not an outage
			unread++
			continue
		}
		name := label(q.Name)
		ch <- gauge(queueUp, oneIf(q.Err == nil), name)
		if q.Err != nil {
			continue
		}
		ch <- gauge(queueJobs, float64(q.Scheduled), name, "scheduled")
		ch <- gauge(queueJobs, float64(q.Ready), name, "ready")
		ch <- gauge(queueJobs, float64(q.Processing), name, "processing")
		ch <- gauge(queueJobs, float64(q.Dead), name, "dead")
		ch <- gauge(queueRetrying, float64(q.Retrying), name)
		ch <- gauge(queueCapacity, float64(q.Capacity), name)
		ch <- gauge(queueLate, float64(q.Late), name)
		ch <- gauge(queueOldest, float64(q.OldestRunning), name)
		ch <- gauge(queuePaused, oneIf(q.Paused), name)
		ch <- gauge(queueDeadInLine, float64(q.DeadInLine), name)
		ch <- gauge(queueLimited, oneIf(q.Limited), name)
		ch <- gauge(queuePools, float64(q.Workers), name)
		for _, outcome := range totals {
			ch <- prometheus.MustNewConstMetric(queueTotals, prometheus.CounterValue, float64(q.Totals[outcome]), name, string(outcome))
		}
	}
	ch <- gauge(queuesUnread, float64(unread))
}

func (s snapshot) collectTroubles(ch chan<- prometheus.Metric) {
	seen := map[[3]string]bool{} // a check may have several findings for a queue
	for _, d := range s.troubles {
		if labels := [3]string{label(d.Queue), string(d.Check), string(d.Status)}; d.Queue != "" && d.Status != doctor.SeverityOK && !seen[labels] {
			seen[labels] = true
			ch <- gauge(queueFinding, 1, labels[:]...)
		}
	}
}
