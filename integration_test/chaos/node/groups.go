package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// The queue of the groups. The first of them have only ordered jobs, and the last is paused at random.
const (
	hookQueue             = "hooks"
	orderedGroups, groups = 5, 8

	// Every group has these limits, by default.
	groupConcurrency, groupBurst = 2, 2
	groupInterval                = 50 * time.Millisecond

	// firstHook puts the numbers of these jobs above those of the lots. Each group has groupSpan of them.
	firstHook, groupSpan = 1_100_000_000, 1_000_000
)

var hookKind = jobs.Define[task]("hook.send", jobs.Queue(hookQueue))

// feedGroups gives each group bursts of jobs for about span, at a fifth of its rate or less.
func (p *producer) feedGroups(ctx context.Context, seed uint64, span time.Duration) {
	limits := jobs.GroupLimits{Concurrency: groupConcurrency, Rate: jobs.Rate{Starts: 1, Per: groupInterval, Burst: groupBurst}}
	insist(ctx, func() error { return p.client.SetGroupLimits(ctx, hookQueue, "", limits) })
	p.log.write(line{event: "limits", job: groupConcurrency, time: time.UnixMicro(groupInterval.Microseconds()), number: groupBurst, word: "groups"})

	var feeding sync.WaitGroup
	defer feeding.Wait()
	feeding.Go(func() { p.steer(ctx, rand.New(rand.NewPCG(seed, 0x9a05e)), span, strconv.Itoa(groups)) })
	for group := 1; group <= groups; group++ {
		feeding.Go(func() { p.feedGroup(ctx, rand.New(rand.NewPCG(seed, uint64(group)<<32)), group, span) })
	}
}

// feedGroup has each burst confirmed before it offers the next, so the jobs' numbers are their order.
func (p *producer) feedGroup(ctx context.Context, rng *rand.Rand, group int, span time.Duration) {
	size, every := 30, 7500*time.Millisecond
	if group <= orderedGroups {
		size, every = 5, 2*time.Second
	} else if group == groups {
		size, every = 2, 500*time.Millisecond // so that some come during each pause
	}
	var last order
	for id, end := firstHook+group*groupSpan, time.Now().Add(span); time.Now().Before(end) && ctx.Err() == nil; sleep(ctx, every) {
		if last.ID > 0 {
			p.schedule(ctx, hookKind, []order{last}) // a repeated event, which UniqueFor drops
		}
		burst := make([]order, size)
		for i := range burst {
			id++
			last = order{task: task{ID: id, FailOnce: rng.IntN(10) == 0}, keyed: true, group: group, ordered: group <= orderedGroups}
			last.Takes = time.Duration(rng.Int64N(int64(4 * groupInterval)))
			if last.ordered && rng.IntN(10) == 0 {
				last.DiesUntil = time.Now().Add(500 * time.Millisecond).UnixMilli()
			}
			burst[i] = last
		}
		p.schedule(ctx, hookKind, burst)
	}
}

// reviveHooks retries the groups' dead jobs, as an operator would. Until then they hold their lines.
func reviveHooks(ctx context.Context, c *jobs.Client) {
	for sleep(ctx, time.Second) {
		_, _ = c.RetryAll(ctx, jobs.Filter{Queue: hookQueue}) // or else the next round does
	}
}
