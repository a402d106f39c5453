// Package mover does what only one process needs to do: it makes jobs ready at their due time,
// fires recurring jobs, recovers the jobs of pools that died, releases jobs that wait for a tag
// that has ended, trims dead jobs and history, mends what a failed script has left, and takes
// samples for the charts.
//
// Run any number of movers. One leads and the others wait to take over. The
// lock prevents duplicate effort; correctness does not depend on it. Each change is
// one atomic script, and is right even while two movers believe that they lead.
package mover

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/leader"
	"github.com/dueq-go/dueq/mover/internal/election"
)

// Config is a mover's settings. The zero Config is right for production.
type Config struct {
	// Lease is how long the other movers wait to take over from a leader that dies. Default 3 s.
	Lease time.Duration
	// The four bounds below are kept in Redis, for all movers. One that is zero stays as it was last
	// given, so a mover that is started without it deletes nothing.
	//
	// KeepDead and KeepDeadFor bound each queue's dead jobs. Default 1,000,000 and 30 days.
	KeepDead    int
	KeepDeadFor time.Duration
	// KeepHistory and KeepHistoryFor bound each queue's history. Default 100,000
	// outcomes and 7 days. A negative KeepHistory keeps none.
	KeepHistory    int
	KeepHistoryFor time.Duration
	// OnEvent is called for recovered, trimmed and mended jobs and for changes of leader, one event
	// at a time.
	OnEvent func(jobs.Event)
}

type mover struct {
	store      *store.Store
	lease      time.Duration
	candidate  *leader.Candidate
	directory  directory
	heartbeats heartbeats
	events     *report.Events[jobs.Event]
	logs       logs

	// retention is nil until Redis has answered. Nothing is trimmed meanwhile.
	retention            atomic.Pointer[store.Retention]
	current              atomic.Pointer[term] // nil while this mover is not the leader
	pollNow, findServers chan struct{}
}

// period is how often the mover polls its queues and pings their servers.
func (m *mover) period() time.Duration { return min(store.MoverPoll, m.lease/3) }

// Run runs a mover for all of c's queues until ctx ends, and then hands over at
// once. It outlasts Redis outages; its only errors are those of bad settings.
func Run(ctx context.Context, c *jobs.Client, cfg Config) error {
	s := hidden.Open(c).Store
	keep := store.Retention{Dead: cfg.KeepDead, DeadFor: cfg.KeepDeadFor, History: cfg.KeepHistory, HistoryFor: cfg.KeepHistoryFor}
	err := keep.Check()
	if err != nil {
		return err
	}
	m := &mover{store: s, lease: cmp.Or(cfg.Lease, leader.DefaultLease), logs: newLogs(s.Log)}
	m.pollNow, m.findServers, m.heartbeats.byServer = make(chan struct{}, 1), make(chan struct{}, 1), map[string]*heartbeat{}
	m.directory = directory{store: s, stale: make(chan struct{}, 1), changed: func() {
		wait.Signal(m.findServers)
		wait.Signal(m.pollNow)
	}}
	m.events = report.NewEvents(s.Log, cfg.OnEvent)
	m.candidate, err = election.Candidate(s, s.LeaderKey(), leader.Config{Lease: m.lease, FailOpen: true}, m.events)
	if err != nil || ctx.Err() != nil {
		return err
	}

	ctx, cancel := wait.WithoutDeadline(ctx)
	defer cancel()
	defer m.events.Start()()
	defer m.logs.flush()
	var loops sync.WaitGroup
	loops.Go(func() { doctor.Advise(ctx, s) })
	loops.Go(func() { s.Conn().KeepReplicaNote(ctx) })
	loops.Go(func() { m.followRetention(ctx, keep) })
	loops.Go(func() { m.directory.run(ctx) })
	loops.Go(func() { m.runHeartbeats(ctx) })
	loops.Go(func() { s.WatchMovers(ctx, m.wake) })
	m.candidate.Run(ctx, m.lead)
	loops.Wait()
	return nil
}

// wake handles a pub/sub message: the queue has a job that is due earlier than before, or needs a
// sweep. A queue of "" means that anything may have changed.
func (m *mover) wake(queue string, sweep bool) {
	if t := m.current.Load(); t != nil && t.wake(queue, sweep) {
		return
	}
	if _, known := slices.BinarySearch(m.directory.names(), queue); !known {
		// Read the list of queues again instead of trusting an unknown name: pub/sub channels are
		// shared by all databases.
		wait.Signal(m.directory.stale)
	}
	if queue == "" {
		wait.Signal(m.pollNow)
	}
}

// logs are the mover's log messages that can occur thousands of times, and so are summarized.
type logs struct {
	trimmed, recovered, missed, missedAndSkipped, skipped, rewound, mended, dead *report.Summary
}

func newLogs(log logrus.FieldLogger) logs {
	warning := func(message string) *report.Summary { return report.NewSummary(log, logrus.WarnLevel, message) }
	return logs{
		mended:           warning("mended a queue whose keys disagreed, as after a script that failed half way"),
		dead:             report.NewSummary(log, logrus.ErrorLevel, "the job is dead"),
		trimmed:          warning("deleted dead jobs that were past the limit of age or number"),
		recovered:        warning("recovered the jobs of a worker whose lease is over"),
		missed:           warning("fired one job for the ticks that passed while no mover ran"),
		missedAndSkipped: warning("skipped the ticks that passed while no mover ran"),
		skipped:          report.NewSummary(log, logrus.InfoLevel, "skipped a tick, because its last job is unfinished"),
		rewound:          warning("Redis's clock has gone back, and recurring jobs go on from the time it shows"),
	}
}

func (l logs) flush() {
	for _, log := range []*report.Summary{l.trimmed, l.recovered, l.missed, l.missedAndSkipped, l.skipped, l.rewound, l.mended, l.dead} {
		log.Flush()
	}
}
