package mover

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

// recoveriesAtOnce is how many of a queue's dead pools are recovered at a time.
const recoveriesAtOnce = 4

// sweep recovers the jobs of dead pools, and trims dead jobs and history. If jobs may be stuck, it
// runs at once on a reserved connection. Otherwise it is routine work, which can be postponed.
func (q *queueTasks) sweep(ctx context.Context) time.Time {
	if q.jobsMayBeStuck.Load() {
		return q.sweepNow(conn.Reserved(ctx))
	}
	return q.runRoutine(ctx, q.sweepNow)
}

func (q *queueTasks) sweepNow(ctx context.Context) time.Time {
	failedFor, asked := q.sweeps.failingFor(), time.Now()
	swept, err := q.queue.Sweep(ctx, q.retention.Load())
	q.sweeps.note(err)
	if err != nil {
		q.sweeps.report(err)
		return soonIn(q.period())
	}
	if failedFor > 0 {
		q.outage.add(failedFor + q.period())
	}
	if swept.Trimmed > 0 {
		q.logs.trimmed.Add(swept.Trimmed, logrus.Fields{"queue": q.queue.Name, "jobs": swept.Trimmed})
		q.events.Add(jobs.Event{Type: jobs.EventTrimmed, Ref: jobs.Ref{Queue: q.queue.Whole().Name}, Count: swept.Trimmed})
	}
	if swept.NeedsAudit {
		q.requestAudit()
	}
	q.sampleIfDue(swept.IsFirst)
	if swept.OldTags && q.tags.failingFor() == 0 {
		q.tags.runBy(time.Now())
	}
	if swept.TicksAhead {
		q.mustRewind.Store(true)
		q.crons.runBy(time.Now())
	}

	heartbeat := q.heartbeat(ctx)
	heartbeat.readClock(swept.Now, asked)
	var recoveries errgroup.Group
	recoveries.SetLimit(recoveriesAtOnce)
	for pool, lease := range swept.Expired {
		// Check this after the sweep's reply, since an outage may have ended only with that reply.
		if q.outage.hadTimeToRenew(lease) && heartbeat.hadTimeToRenew(lease) {
			recoveries.Go(func() error { return q.recover(ctx, pool) })
		}
	}
	q.sweeps.report(recoveries.Wait())
	if swept.More {
		return time.Now()
	}
	if over := q.leaseOver.Load(); over != nil && over.After(asked) { // this sweep came too soon for it
		return *over
	}
	return time.Time{}
}

func (q *queueTasks) recover(ctx context.Context, pool string) error {
	moved, err := q.queue.Recover(ctx, pool)
	if len(moved) == 0 {
		return err
	}
	q.logs.recovered.Add(len(moved), logrus.Fields{"queue": q.queue.Name, "worker": pool, "jobs": len(moved)})
	for _, m := range moved {
		e := jobs.Event{Type: jobs.EventRecovered, Ref: jobs.Ref{Queue: q.queue.Whole().Name, Kind: m.Kind, Key: m.Key}, Due: m.Due, Worker: pool, Err: m.Death()}
		if e.Err != nil {
			e.Type = jobs.EventDead
			q.logs.dead.Add(1, logrus.Fields{"queue": q.queue.Name, "worker": pool, "kind": m.Kind, "key": m.Key, logrus.ErrorKey: e.Err})
		}
		q.events.Add(e)
	}
	return err
}

// sampleEvery is the least time between two samples of a queue. A sample follows a sweep, so with
// many queues, which are each swept less often, samples are rarer too.
const sampleEvery = 10 * time.Second

// sampleIfDue is called after each sweep.
func (q *queueTasks) sampleIfDue(isNew bool) {
	if isNew {
		q.isNew.Store(true)
	}
	if time.Since(q.sampled) >= min(sampleEvery, 10*q.period()) {
		q.sampled = time.Now()
		q.samples.runBy(q.sampled)
	}
}

// sample notes the queue's throughput and lateness, for the dashboard's charts.
func (q *queueTasks) sample(ctx context.Context) time.Time { return q.runRoutine(ctx, q.sampleNow) }

func (q *queueTasks) sampleNow(ctx context.Context) time.Time {
	q.sampler.FromZero = q.isNew.Swap(false) || q.sampler.FromZero
	err := q.sampler.Sample(ctx)
	q.samples.report(err)
	if conn.Unavailable(err) { // retry soon, or the log would not report the outage's end until this queue's next sample
		return soonIn(q.period())
	}
	return time.Time{}
}

// routineAtOnce is the most routine tasks that run at once on a server. It leaves a quarter of the
// connections for moves and ticks.
const routineAtOnce = conn.MaxPerServer * 3 / 4

// runRoutine does work that can wait: a routine sweep or a sample. Every queue has such work, and
// an outage or a slow server lets it pile up. So if too many routine tasks are under way,
// runRoutine returns a later time to try again instead of waiting in line.
func (q *queueTasks) runRoutine(ctx context.Context, do func(context.Context) time.Time) time.Time {
	underWay := &q.heartbeat(ctx).routineTasks
	defer underWay.Add(-1)
	if underWay.Add(1) > routineAtOnce {
		return soonIn(rand.N(q.period())) // at random, so that the same queues are not always postponed
	}
	return do(ctx)
}

// readRetentionEvery is how soon a mover follows a retention that another mover has set.
const readRetentionEvery = 10 * time.Second

// followRetention stores the retention that the mover's Config gives, once. It then keeps
// m.retention the same as the retention in Redis, until ctx ends.
func (m *mover) followRetention(ctx context.Context, given store.Retention) {
	const taskName = "read the retention"
	defer m.store.Outages.Forget(taskName)
	unstored, known := given, store.Retention{}
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); {
		stored, err := m.store.Retention(ctx)
		pause = time.Second
		if m.store.Outages.Note(taskName, err); err != nil {
			continue
		}
		if stored == (store.Retention{}) { // Redis may have lost it
			unstored = unstored.Or(known)
		}
		known = unstored.Or(stored)
		m.retention.Store(new(known.Or(store.DefaultRetention)))
		// A full Redis refuses this. The mover's other calls report any other failure.
		if m.store.SetRetention(ctx, unstored) == nil {
			unstored, pause = store.Retention{}, readRetentionEvery
		}
	}
}
