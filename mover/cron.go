package mover

import (
	"cmp"
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
)

// cronGrace is the longest gap in firing recurring jobs that does not count as downtime. It is
// longer than a change of leader takes.
func (m *mover) cronGrace() time.Duration { return m.lease + 2*store.MoverPoll }

// fire fires a batch of the recurring jobs that are due.
func (q *queueTasks) fire(ctx context.Context) time.Time {
	if q.mustRewind.Swap(false) {
		if n, err := q.queue.RewindCrons(ctx); err == nil && n > 0 { // after a failure, the next sweep asks again
			q.logs.rewound.Add(n, logrus.Fields{"queue": q.queue.Name, "crons": n})
		}
	}
	if q.crons.failingFor() > q.cronGrace() {
		q.cronsUpSince = time.Now()
	}
	up := store.Uptime{For: min(q.heartbeat(ctx).upFor(), time.Since(q.cronsUpSince)), Grace: q.cronGrace()}
	asked := time.Now()
	fired, err := q.queue.FireCrons(ctx, up)
	q.crons.report(cmp.Or(err, fired.Unreadable))
	q.cronsDamaged.Store(fired.Unreadable != nil)
	if retry := q.crons.note(err); err != nil {
		return retry
	}
	if fired.Next != 0 {
		// No tick is still due. From here on, an earlier tick can appear only if the clock jumps or
		// data is restored.
		q.cronsUpSince = asked
	}
	for _, tick := range fired.Ticks {
		q.logTick(tick)
	}
	return soonIn(fired.Next)
}

func (q *queueTasks) logTick(tick store.Tick) {
	var log *report.Summary
	switch {
	case tick.Missed && tick.Skipped:
		log = q.logs.missedAndSkipped
	case tick.Missed:
		log = q.logs.missed
	case tick.Skipped:
		log = q.logs.skipped
	default:
		return
	}
	log.Add(1, logrus.Fields{"queue": q.queue.Name, "cron": tick.Name, "tick": tick.At.UTC().Format(time.RFC3339)})
}
