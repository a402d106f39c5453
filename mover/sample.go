package mover

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

// sampleEvery is the least time between two samples of a queue. A sample follows a sweep, so with
// many queues, which are each swept less often, samples are rarer too.
const sampleEvery = 10 * time.Second

// sampleIfDue is called after each sweep.
func (l *queueTasks) sampleIfDue(isNew bool) {
	if isNew {
		l.isNew.Store(true)
	}
	if time.Since(l.sampled) >= min(sampleEvery, 10*l.period()) {
		l.sampled = time.Now()
		l.samples.runBy(l.sampled)
	}
}

// sample notes the queue's throughput and lateness, for the dashboard's charts.
func (l *queueTasks) sample(ctx context.Context) time.Time { return l.runRoutine(ctx, l.sampleNow) }

func (l *queueTasks) sampleNow(ctx context.Context) time.Time {
	l.sampler.FromZero = l.isNew.Swap(false) || l.sampler.FromZero
	err := l.sampler.Sample(ctx)
	l.report(sampleLabel, err)
	if conn.Unavailable(err) { // retry soon, or the log would not report the outage's end until this queue's next sample
		return soonIn(l.period())
	}
	return time.Time{}
}
