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
func (l *queueTasks) fire(ctx context.Context) time.Time {
	if l.mustRewind.Swap(false) {
		if n, err := l.queue.RewindCrons(ctx); err == nil && n > 0 { // after a failure, the next sweep asks again
			l.logs.rewound.Add(n, logrus.Fields{"queue": l.queue.Name, "crons": n})
		}
	}
	if l.fireCalls.failingFor() > l.cronGrace() {
		l.cronsUpSince = time.Now()
	}
	up := store.Uptime{For: min(l.heartbeat(ctx).upFor(), time.Since(l.cronsUpSince)), Grace: l.cronGrace()}
	asked := time.Now()
	fired, err := l.queue.FireCrons(ctx, up)
	l.report(fireLabel, cmp.Or(err, fired.Unreadable))
	l.cronsDamaged.Store(fired.Unreadable != nil)
	if retry := l.fireCalls.note(err); err != nil {
		return retry
	}
	if fired.Next != 0 {
		// No tick is still due. From here on, an earlier tick can appear only if the clock jumps or
		// data is restored.
		l.cronsUpSince = asked
	}
	for _, tick := range fired.Ticks {
		l.logTick(tick)
	}
	return soonIn(fired.Next)
}

func (l *queueTasks) logTick(tick store.Tick) {
	var log *report.Summary
	switch {
	case tick.Missed && tick.Skipped:
		log = l.logs.missedAndSkipped
	case tick.Missed:
		log = l.logs.missed
	case tick.Skipped:
		log = l.logs.skipped
	default:
		return
	}
	log.Add(1, logrus.Fields{"queue": l.queue.Name, "cron": tick.Name, "tick": tick.At.UTC().Format(time.RFC3339)})
}
