package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// The limited queue. Its jobs take about as long as lets both limits hold them back.
const (
	limitedQueue  = "sms"
	startInterval = 10 * time.Millisecond
	burst         = 5
	concurrency   = 6
	limitedTakes  = 200 * time.Millisecond
	// limitedEvery is how often a producer gives it a batch. At any rate of jobs
	// that is 20% of its rate: pauses, and the places that dead workers hold, take half.
	limitedEvery = 10 * time.Second
)

var limitedKind = jobs.Define[task]("sms.send", jobs.Queue(limitedQueue))

// limited adapts an order to the limited queue.
func limited(rng *rand.Rand, o order) order {
	o.limited, o.Takes = true, time.Duration(rng.IntN(2))*time.Duration(rng.Int64N(int64(limitedTakes)))
	if rng.IntN(10) > 0 {
		// Most are due at once, for a backlog. A payload stored externally would hide the time of the claim.
		o.urgent, o.Size, o.delay = false, 0, time.Duration(rng.IntN(2))*o.delay
		return o
	}
	// Due at once and never retried, it waits for no mover, so the checker knows when it is ready.
	return order{task: task{ID: o.ID, Takes: o.Takes}, keyed: o.keyed, limited: true, urgent: true}
}

// setLimits is called by every producer, as by every replica of an application.
func (p *producer) setLimits(ctx context.Context) {
	insist(ctx, func() error {
		return errors.Join(
			p.client.SetRate(ctx, limitedQueue, jobs.Rate{Starts: 1, Per: startInterval, Burst: burst}),
			p.client.SetSlack(ctx, mailQueue, 20*time.Millisecond),
			p.client.SetConcurrency(ctx, limitedQueue, concurrency))
	})
	p.log.write(line{event: "limits", job: concurrency, time: time.UnixMicro(startInterval.Microseconds()), number: burst})
}

// steer pauses the limited queue at random, for about span. Given a group's name, it pauses that instead.
func (p *producer) steer(ctx context.Context, rng *rand.Rand, span time.Duration, group string) {
	about := func(d time.Duration) time.Duration { return d/2 + time.Duration(rng.Int64N(int64(d))) }
	for end := time.Now().Add(span); time.Now().Before(end) && ctx.Err() == nil; sleep(ctx, about(2500*time.Millisecond)) {
		p.pause(ctx, group, about(time.Second), rng.IntN(2) == 0)
	}
}

// pause returns when the pause is over. A timed one runs out by itself.
func (p *producer) pause(ctx context.Context, group string, d time.Duration, timed bool) {
	var until time.Time
	insist(ctx, func() error {
		if timed {
			until = time.Now().Add(d)
		}
		switch {
		case group != "" && timed:
			return p.client.PauseGroupFor(ctx, hookQueue, group, d)
		case group != "":
			return p.client.PauseGroup(ctx, hookQueue, group)
		case timed:
			return p.client.PauseFor(ctx, limitedQueue, d)
		default:
			return p.client.Pause(ctx, limitedQueue)
		}
	})
	p.log.write(line{event: "paused", time: until, word: group})
	if !sleep(ctx, d) || timed {
		return
	}
	p.log.write(line{event: "resume", word: group})
	insist(ctx, func() error {
		if group != "" {
			return p.client.ResumeGroup(ctx, hookQueue, group)
		}
		return p.client.Resume(ctx, limitedQueue)
	})
}
