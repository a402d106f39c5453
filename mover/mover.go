// Package mover does what only one process needs to do: it makes jobs ready at
// their due time, fires recurring jobs, recovers the jobs of pools that died,
// and trims dead jobs and history.
//
// Run any number of movers. One leads and the others wait to take over. The
// lock prevents duplicate effort; correctness does not depend on it. Each step is
// one atomic script, and is right even while two movers believe that they lead.
package mover

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/leader"
	"github.com/dueq-go/dueq/mover/internal/election"
)

// Config is a mover's settings. The zero Config is right for production. Give
// all movers the same, since any of them may lead.
type Config struct {
	// Lease is how long a leader that dies holds up the next. Default 3 s.
	Lease time.Duration
	// KeepDead and KeepDeadFor bound each queue's dead jobs. Default 1,000,000 and 30 days.
	KeepDead    int
	KeepDeadFor time.Duration
	// KeepHistory and KeepHistoryFor bound each queue's history. Default 100,000
	// outcomes and 7 days. A negative KeepHistory keeps none.
	KeepHistory    int
	KeepHistoryFor time.Duration
	// OnEvent hears of recovered and trimmed jobs and of leadership, one event at a time.
	OnEvent func(jobs.Event)
}

func (cfg Config) retention() (store.Retention, error) {
	const day = 24 * time.Hour
	if cfg.KeepDead < 0 || cfg.KeepDeadFor < 0 || cfg.KeepHistoryFor < 0 {
		return store.Retention{}, record.Invalid("a bound on dead jobs or history is negative: give a positive one, or 0 for the default")
	}
	return store.Retention{
		Dead: cmp.Or(cfg.KeepDead, 1_000_000), DeadFor: cmp.Or(cfg.KeepDeadFor, 30*day),
		History: max(cmp.Or(cfg.KeepHistory, store.DefaultHistory), 0), HistoryFor: cmp.Or(cfg.KeepHistoryFor, 7*day),
	}, nil
}

type mover struct {
	store     *store.Store
	lease     time.Duration
	keep      store.Retention
	candidate *leader.Candidate
	queues    *directory
	events    *report.Queue[jobs.Event]
}

// Run runs a mover for all of c's queues until ctx ends, and then hands over at
// once. It outlasts Redis outages; its only errors are those of bad settings.
func Run(ctx context.Context, c *jobs.Client, cfg Config) error {
	s := *hidden.Open(c)
	keep, err := cfg.retention()
	if err != nil {
		return err
	}
	m := &mover{store: s, lease: cmp.Or(cfg.Lease, leader.DefaultLease), keep: keep, queues: newDirectory(s)}
	m.events = report.New(s.Log, cfg.OnEvent)
	m.candidate, err = election.Candidate(s, s.LeaderKey(), leader.Config{Lease: m.lease, FailOpen: true}, m.events)
	if err != nil {
		return err
	}

	defer m.events.Start()()
	var loops sync.WaitGroup
	loops.Go(func() { doctor.Advise(ctx, s) })
	loops.Go(func() { m.queues.run(ctx) })
	loops.Go(func() { s.WatchMovers(ctx, m.queues.wake) })
	m.candidate.Run(ctx, m.lead)
	loops.Wait()
	return nil
}

var errAllFail = errors.New("the lock can be reached, but for a whole lease no queue could be moved")

// lead runs a loop for every queue until ctx ends. Each has one call
// under way at a time, so they take turns at Redis: a flood in one, or the loss
// of its shard, does not hold up another.
func (m *mover) lead(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer cancel()

	queueLoops := map[string]*queueLoop{}
	for {
		for name, wake := range m.queues.all() {
			if queueLoops[name] == nil {
				t := &queueLoop{mover: m, queue: m.store.Queue(name), wake: wake}
				queueLoops[name] = t
				loops.Go(func() { t.run(ctx) })
			}
		}
		if !wait.Sleep(ctx, m.lease/3, m.queues.grown) {
			return nil
		}
		// If the lock fails too, Redis is away, and another leader would do no better.
		stuck := len(queueLoops) > 0 && m.candidate.HeldFor() >= m.lease
		for _, t := range queueLoops {
			stuck = stuck && t.failingFor() >= m.lease
		}
		if stuck {
			return errAllFail
		}
	}
}
