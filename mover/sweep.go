package mover

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/jobs"
)

// recoveriesAtOnce is how many of a queue's dead pools are recovered at a time.
const recoveriesAtOnce = 4

// sweep recovers the jobs of dead pools, and trims dead jobs and history. If jobs may be stuck, it
// runs at once on a reserved connection. Otherwise it is routine work, which can be postponed.
func (l *queueTasks) sweep(ctx context.Context) time.Time {
	if l.jobsMayBeStuck.Load() {
		return l.sweepNow(conn.Reserved(ctx))
	}
	return l.runRoutine(ctx, l.sweepNow)
}

func (l *queueTasks) sweepNow(ctx context.Context) time.Time {
	failedFor, asked := l.sweepCalls.failingFor(), time.Now()
	swept, err := l.queue.Sweep(ctx, l.retention.inForce.Load())
	l.sweepCalls.note(err)
	if err != nil {
		l.report(sweepLabel, err)
		return soonIn(l.period())
	}
	if failedFor > 0 {
		l.outage.add(failedFor + l.period())
	}
	if swept.Trimmed > 0 {
		l.logs.trimmed.Add(swept.Trimmed, logrus.Fields{"queue": l.queue.Name, "jobs": swept.Trimmed})
		l.events.Add(jobs.Event{Type: jobs.EventTrimmed, Ref: jobs.Ref{Queue: l.queue.Whole().Name}, Count: swept.Trimmed})
	}
	if swept.NeedsAudit {
		l.askForAudit()
	}
	l.sampleIfDue(swept.IsFirst)
	if swept.OldTags && l.tagCalls.failingFor() == 0 {
		l.tags.runBy(time.Now())
	}
	if swept.TicksAhead {
		l.mustRewind.Store(true)
		l.crons.runBy(time.Now())
	}

	heartbeat := l.heartbeat(ctx)
	heartbeat.readClock(swept.Now, asked)
	var recoveries errgroup.Group
	recoveries.SetLimit(recoveriesAtOnce)
	for pool, lease := range swept.Expired {
		// Check this after the sweep's reply, since an outage may have ended only with that reply.
		if l.outage.hadTimeToRenew(lease) && heartbeat.hadTimeToRenew(lease) {
			recoveries.Go(func() error { return l.recover(ctx, pool) })
		}
	}
	l.report(sweepLabel, recoveries.Wait())
	if swept.More {
		return time.Now()
	}
	return time.Time{}
}

func (l *queueTasks) recover(ctx context.Context, pool string) error {
	moved, err := l.queue.Recover(ctx, pool)
	if len(moved) == 0 {
		return err
	}
	l.logs.recovered.Add(len(moved), logrus.Fields{"queue": l.queue.Name, "worker": pool, "jobs": len(moved)})
	for _, m := range moved {
		e := jobs.Event{Type: jobs.EventRecovered, Ref: jobs.Ref{Queue: l.queue.Whole().Name, Kind: m.Kind, Key: m.Key}, Due: m.Due, Worker: pool, Err: m.Death()}
		if e.Err != nil {
			e.Type = jobs.EventDead
			l.logs.dead.Add(1, logrus.Fields{"queue": l.queue.Name, "worker": pool, "kind": m.Kind, "key": m.Key, logrus.ErrorKey: e.Err})
		}
		l.events.Add(e)
	}
	return err
}
