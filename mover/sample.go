package mover

import (
	"context"
	"time"
)

// sampleEvery is the least time between two samples of a queue. They follow its sweeps, which with many queues are rarer.
const sampleEvery = 10 * time.Second

// sampleIfDue is called after each sweep.
func (l *queueLoop) sampleIfDue(isNew bool) {
	if isNew {
		l.isNew.Store(true)
	}
	if time.Since(l.sampled) >= min(sampleEvery, 10*l.period()) {
		l.sampled = time.Now()
		l.samples.by(l.sampled)
	}
}

// sample notes the queue's throughput and lateness, for the dashboard's charts.
func (l *queueLoop) sample(ctx context.Context) time.Time {
	l.sampler.FromZero = l.isNew.Swap(false) || l.sampler.FromZero
	l.report(sampleTask, l.sampler.Sample(ctx))
	return time.Time{}
}
