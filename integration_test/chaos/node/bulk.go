package main

import (
	"context"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

const (
	// A group is more than one page of a bulk cancel.
	smallestGroup, largestGroup = 250, 500
	// firstGroup puts the numbers of the groups' jobs above all others.
	firstGroup = 1_000_000
	// groupSpan makes a group's number the beginning of its jobs' numbers, and so of their keys.
	groupSpan  = 1000
	groupEvery = 6 * time.Second
)

// pollQueue has no backlog to scan, so that most bulk cancels are over before a fault hits them.
const pollQueue = "polls"

var (
	pollKind = jobs.Define[task]("order.poll", jobs.Queue(pollQueue))
	// bystanderKind is for ordinary jobs, which a bulk cancel must leave alone.
	bystanderKind = jobs.Define[task]("order.note", jobs.Queue(pollQueue))
)

// cancelGroups schedules groups of jobs that keep retrying, and cancels each in bulk, for about span.
func (p *producer) cancelGroups(ctx context.Context, size int, span time.Duration) {
	for group, end := firstGroup, time.Now().Add(span); ; group++ {
		next, orders := time.Now().Add(groupEvery), make([]order, size)
		for i := range orders {
			// Spread over a retry's delay, some are in each state at any time.
			delay := retryDelay * time.Duration(i) / time.Duration(size)
			orders[i] = order{task: task{ID: group*groupSpan + i, FailAlways: true}, keyed: true, delay: delay, group: group}
		}
		p.schedule(ctx, pollKind, orders)
		// The second call finds any that the first has left, and those have had time to run.
		for range 2 {
			sleep(ctx, 3*retryDelay)
			insist(ctx, func() error { return p.cancelGroup(ctx, group) })
		}
		if next.After(end) || !sleep(ctx, time.Until(next)) {
			return
		}
	}
}

func (p *producer) cancelGroup(ctx context.Context, group int) error {
	filter := jobs.Filter{Queue: pollQueue, Kind: "order.poll", KeyPrefix: strconv.Itoa(group)}
	if group%2 == 0 {
		filter.From = time.Unix(1, 0) // it selects the same jobs, but by something that each retry changes
	}
	p.log.write(line{event: "bulk", job: group})
	n, err := p.client.CancelAll(ctx, filter)
	answer := line{event: "bulked", job: group, number: n, word: "ok"}
	if err != nil {
		answer.word = "error"
	}
	p.log.write(answer)
	return err
}
