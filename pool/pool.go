// Package pool runs jobs: for each queue, a fixed number of worker goroutines
// and one loop that feeds them.
//
// An idle pool waits in BRPOPLPUSH. A busy pool makes a single call, the exchange, that
// acknowledges all finished jobs and claims as many jobs as there are free workers, so it claims no
// job that it cannot start. At intervals the exchange also renews the pool's lease; when a lease
// runs out, the mover gives the pool's jobs to other pools.
package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/identity"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool/internal/budget"
)

type (
	rawJob = jobs.Job[[]byte]
	table  = dispatch.Table[rawJob, jobs.Event]
	route  = dispatch.Route[rawJob]
)

// A pool is the state that the feeders of all its queues share.
type pool struct {
	cfg    Config
	id     string
	store  *store.Store
	log    logrus.FieldLogger
	events *report.Events[jobs.Event]
	health health
	logs   floodLogs
	budget *budget.Budget // nil without a Total
	// suspect is set while one of the queues has, or asks for, a job that has crashed twice or
	// more. The pool runs one such job at a time, so that a job which kills the process does not
	// make the innocent jobs beside it dead too.
	suspect atomic.Bool
	// overdue is the lateness, as a time.Duration, of the last overdue job that a queue reported.
	overdue atomic.Int64
}

// Run runs the jobs of r's kinds until ctx ends. It then stops claiming, waits for the handlers and
// returns. It keeps running through outages of Redis, and returns an error only for bad settings or
// registrations.
//
// The handlers' contexts have the values of ctx, but do not end with it.
func Run(ctx context.Context, c *jobs.Client, r *jobs.Registry, cfg Config) error {
	s, t := hidden.Open(c).Store, hidden.Open(r)
	if err := cfg.complete(t, s.Limits); err != nil || ctx.Err() != nil {
		return err
	}
	p := &pool{cfg: cfg, id: identity.New(), store: s, events: report.NewEvents(s.Log, t.Hooks...)}
	p.log = s.Log.WithField("worker", p.id)
	p.logs = newFloodLogs(p.log)
	defer p.logs.flush()
	if cfg.Total > 0 {
		p.budget = budget.New(cfg.Total)
	}
	defer p.events.Start()()

	ctx, stop := wait.WithoutDeadline(ctx)
	defer stop()
	g, ctx := errgroup.WithContext(ctx)
	if cfg.WithMover {
		g.Go(func() error { return p.runMover(ctx, c) })
	}
	if len(t.Renamed) > 0 {
		g.Go(func() error { return p.keepNamesStored(ctx, t.Renamed) })
	}
	feeders := map[string]*feeder{}
	for _, name := range cfg.Queues {
		size, router := cfg.concurrency(t, name), t.Router(name, cfg.policy())
		profile := store.Profile{Host: identity.Host(), PID: os.Getpid(), Started: time.Now(), Concurrency: size, Kinds: router.Kinds(), Version: identity.Version()}
		workers := p.startWorkers(name, size)
		defer workers.stop()
		for _, part := range s.Whole(name).Parts() {
			feeders[part.Name] = newFeeder(p, part, profile, router, workers)
		}
	}

	// The context for watching outlives ctx, since a handler can still be interrupted while the
	// pool drains.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer stopWatching()
	watchers.Go(func() {
		s.WatchPools(watching, func(queue string, claimOnly bool) { notify(feeders, queue, claimOnly) })
	})
	watchers.Go(func() { doctor.Advise(ctx, s) })
	watchers.Go(func() { p.keepRegistered(ctx) })

	p.log.WithField("queues", cfg.Queues).Info("working")
	for _, f := range feeders {
		g.Go(func() error {
			defer stop() // after an Abort ctx has not ended, and the mover would run on
			f.loop(ctx)
			return nil
		})
	}
	return g.Wait()
}

// notify passes a pub/sub message to a queue's feeder, or to all feeders if queue is "".
func notify(feeders map[string]*feeder, queue string, claimOnly bool) {
	switch f := feeders[queue]; {
	case queue == "":
		for _, f := range feeders {
			wait.Signal(f.backlog.changed)
		}
	case f == nil:
	case claimOnly:
		wait.Signal(f.backlog.limitEased)
	default:
		wait.Signal(f.backlog.changed)
	}
}

func (p *pool) runMover(ctx context.Context, c *jobs.Client) error {
	cfg := p.cfg.Mover
	cfg.OnEvent = func(e jobs.Event) {
		p.events.Add(e)
		if own := p.cfg.Mover.OnEvent; own != nil {
			own(e)
		}
	}
	if err := mover.Run(ctx, c, cfg); err != nil {
		return fmt.Errorf("the mover: %w", err)
	}
	return nil
}

// keepNamesStored keeps the names of renamed kinds in Redis. It fails only if a name belongs to
// another kind.
func (p *pool) keepNamesStored(ctx context.Context, kinds [][]record.Name) error {
	const task = "store the former names of kinds"
	defer p.store.Outages.Forget(task)
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); pause = store.RegisterEvery {
		for _, names := range kinds {
			if err := p.store.Declare(ctx, names); errors.Is(err, record.ErrInvalid) {
				return err
			} else if ctx.Err() == nil {
				p.store.Outages.Note(task, err)
			}
		}
	}
	return nil
}

// keepRegistered keeps the pool's queues on the movers' list, and warns when no mover leads.
func (p *pool) keepRegistered(ctx context.Context) {
	const task = "register the queues"
	defer p.store.Outages.Forget(task)
	var warned time.Time
	for {
		err := p.store.Register(ctx, store.PartNames(p.cfg.Queues...))
		p.store.Outages.Note(task, err)
		pause := min(store.RegisterEvery, p.cfg.Lease/2)
		if err != nil {
			pause = min(pause, time.Second)
		}
		if !wait.Sleep(ctx, pause, nil) {
			return
		}
		if overdue := time.Duration(p.overdue.Swap(0)); overdue > 0 && time.Since(warned) > time.Minute {
			if id, err := p.store.Leader(ctx); err == nil && id == "" {
				warned = time.Now()
				p.log.WithField("overdue", overdue.String()).
					Warn("jobs are overdue and no mover leads: run `dueq mover`, or give a worker --with-mover (WithMover in Go)")
			}
		}
	}
}
