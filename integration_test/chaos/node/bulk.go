package main

import (
	"context"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

const (
	// A lot is more than one page of a bulk cancel.
	smallestLot, largestLot = 250, 500
	// firstLot puts the numbers of the lots' jobs above all others.
	firstLot = 1_000_000
	// lotSpan makes a lot's number the beginning of its jobs' numbers, and so of their keys.
	lotSpan  = 1000
	lotEvery = 6 * time.Second
)

// pollQueue has no backlog to scan, so that most bulk cancels are over before a fault hits them.
const pollQueue = "polls{2}"

var (
	pollKind = jobs.Define[task]("order.poll", jobs.Queue(pollQueue))
	// bystanderKind is for ordinary jobs, which a bulk cancel must leave alone.
	bystanderKind = jobs.Define[task]("order.note", jobs.Queue(pollQueue))
)

// cancelLots schedules lots of jobs that keep retrying, and cancels each in bulk, for about span.
func (p *producer) cancelLots(ctx context.Context, size int, span time.Duration) {
	for lot, end := firstLot, time.Now().Add(span); ; lot++ {
		next, orders := time.Now().Add(lotEvery), make([]order, size)
		for i := range orders {
			// Spread over a retry's delay, some are in each state at any time.
			delay := retryDelay * time.Duration(i) / time.Duration(size)
			orders[i] = order{task: task{ID: lot*lotSpan + i, FailAlways: true}, keyed: true, delay: delay, lot: lot}
		}
		p.schedule(ctx, pollKind, orders)
		// The second call finds any that the first has left, and those have had time to run.
		for range 2 {
			sleep(ctx, 3*retryDelay)
			insist(ctx, func() error { return p.cancelLot(ctx, lot) })
		}
		if next.After(end) || !sleep(ctx, time.Until(next)) {
			return
		}
	}
}

// isTagged reports whether a lot is cancelled by its tag, and not by a filter.
func isTagged(lot int) bool { return lot%3 == 2 }

func (p *producer) cancelLot(ctx context.Context, lot int) error {
	filter := jobs.Filter{Queue: pollQueue, Kind: "order.poll", KeyPrefix: strconv.Itoa(lot)}
	if lot%2 == 0 {
		filter.From = time.Unix(1, 0) // it selects the same jobs, but by something that each retry changes
	}
	p.log.write(line{event: "bulk", job: lot})
	cancel := func() (int, error) { return p.client.CancelAll(ctx, filter) }
	if isTagged(lot) {
		cancel = func() (int, error) { return p.client.CancelTag(ctx, strconv.Itoa(lot)) }
	}
	n, err := cancel()
	answer := line{event: "bulked", job: lot, number: n, word: "ok"}
	if err != nil {
		answer.word = "error"
	}
	p.log.write(answer)
	return err
}
