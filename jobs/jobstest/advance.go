package jobstest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// maxRunsPerInstant is how often one job may run while the clock stands still.
const maxRunsPerInstant = 100

// Advance moves the clock forward by d, and returns what happened to the jobs, in order. On the way
// it stops and runs the handlers whenever a job, a retry or a recurring job's tick falls due, a
// sleep or wait ends, or a pause or rate limit lets a job start.
//
// Jobs in a queue that has no handler stay ready.
func (k *Kit) Advance(d time.Duration) []jobs.Event {
	k.t.Helper()
	if d < 0 {
		k.must(fmt.Errorf("the clock cannot go back, by %s", -d))
	}
	var events []jobs.Event
	for end := k.Now().Add(d); ; {
		in := instant{Kit: k, runs: map[jobs.Ref]int{}}
		in.runUntilIdle()
		events = append(events, in.events...)
		if in.next.IsZero() || in.next.After(end) {
			k.setClock(end)
			return events
		}
		k.setClock(in.next)
	}
}

// Drain runs the jobs that are due, and any further jobs that become due as a result, without moving
// the clock. It returns what happened to the jobs, in order.
func (k *Kit) Drain() []jobs.Event {
	k.t.Helper()
	return k.Advance(0)
}

// An instant is all that happens while the clock stands still.
type instant struct {
	*Kit
	events []jobs.Event
	runs   map[jobs.Ref]int
	next   time.Time // when there is more to do, or zero
}

// runUntilIdle visits the queues repeatedly until nothing more happens, since a handler can
// schedule jobs in any queue.
func (in *instant) runUntilIdle() {
	in.t.Helper()
	for before := -1; before < len(in.events); {
		before, in.next = len(in.events), time.Time{}
		for _, q := range in.queues() { // first, since it releases jobs in any queue
			for more := true; more; {
				var err error
				more, err = q.CheckTags(in.t.Context())
				in.must(err)
			}
		}
		for _, q := range in.queues() {
			in.must(in.visit(in.t.Context(), q))
		}
	}
}

// visit does a mover's work for a queue, and then a pool's.
func (in *instant) visit(ctx context.Context, q *store.Queue) error {
	for {
		s, err := q.Stats(ctx)
		switch {
		case err != nil:
		case in.isDue(s.NextTick):
			_, err = q.FireCrons(ctx, store.Uptime{Grace: time.Hour})
		case in.isDue(s.NextDue), in.isDue(s.NextHoldEnd):
			_, _, err = q.Move(ctx)
		default:
			in.wakeAt(s.NextTick)
			in.wakeAt(s.NextDue)
			if mayStart(&s) {
				err = in.runPool(ctx, q, &s) // only a claim finds out that a group is held
			}
			in.wakeAt(s.Flow.Resumes)
			in.wakeAt(s.NextHoldEnd)
			if s.Ready > 0 && !s.NextStart.IsZero() {
				in.wakeAt(time.UnixMilli(record.CeilMillis(s.NextStart)))
			}
			return err
		}
		if err != nil {
			return err
		}
	}
}

// mayStart reports whether a claim has something to do.
func mayStart(s *store.Stats) bool {
	return s.Ready > 0 && !s.Flow.Paused && s.NextStart.IsZero() && (s.WaitingGroups > 0 || !s.NextReadyDue.IsZero())
}

func (in *instant) isDue(t time.Time) bool { return !t.IsZero() && !t.After(in.Now()) }

func (in *instant) wakeAt(t time.Time) { in.next = wait.Earliest(in.next, t) }

// runPool runs a pool on a queue until no job may start, and keeps stats up to date.
func (in *instant) runPool(ctx context.Context, q *store.Queue, stats *store.Stats) error {
	queue := q.Whole().Name
	var r jobs.Registry
	table, cfg := hidden.Open(&r), in.pool
	*table = *hidden.Open(in.registry)
	if table.Err != nil {
		return table.Err
	}
	if !slices.Contains(table.QueuesToServe(cfg.Queues), queue) {
		return nil
	}
	table.Renamed = nil // or the pool would serve the former queues too, which get pools of their own
	if n, ok := cfg.QueueConcurrency[queue]; ok {
		cfg.Concurrency = n
	}
	cfg.Queues, cfg.QueueConcurrency, cfg.Weights = []string{queue}, nil, nil
	if cfg.Concurrency == 0 && !slices.ContainsFunc(table.Routes, dispatch.Route[jobs.Job[[]byte]].IsBatch) {
		cfg.Concurrency = 1
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var endless error
	eventSeen := make(chan struct{}, 1)
	table.Hooks = append(slices.Clip(table.Hooks), func(e jobs.Event) {
		in.events = append(in.events, e)
		wait.Signal(eventSeen)
		in.runs[e.Ref]++
		if in.runs[e.Ref] == maxRunsPerInstant {
			endless = fmt.Errorf("the job %s %s has run %d times with no time passing: give its retry, snooze or successor a delay", e.Kind, e.Key, maxRunsPerInstant)
			stop()
		}
	})
	watched := make(chan error, 1)
	go func() {
		defer stop()
		watched <- awaitIdle(ctx, q, stats, eventSeen)
	}()
	err := pool.Run(ctx, in.Client, &r, cfg)
	stop()
	watchErr := <-watched
	return cmp.Or(err, endless, watchErr)
}

// awaitIdle returns once no part of q's queue has anything that runs or may start, or ctx has ended.
// It checks after each event, and at a short interval.
func awaitIdle(ctx context.Context, q *store.Queue, own *store.Stats, eventSeen <-chan struct{}) error {
	const pollEvery = 10 * time.Millisecond
	_, index := record.ParsePart(q.Name)
	for wait.Sleep(ctx, pollEvery, eventSeen) {
		parts, err := store.ReadParts(q.Whole(), func(part *store.Queue) (store.Stats, error) { return part.Stats(context.WithoutCancel(ctx)) })
		*own = parts[index]
		if err != nil || !slices.ContainsFunc(parts, func(s store.Stats) bool { return mayStart(&s) || s.Processing+s.Detached > 0 }) {
			return err
		}
	}
	return nil
}
