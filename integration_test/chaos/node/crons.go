package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// ticksPerCron keeps the numbers of different crons' jobs apart, as the checker expects.
const ticksPerCron = 10_000_000_000

var tickKind = jobs.Define[task]("mail.digest", jobs.Queue(mailQueue))

// keepCrons keeps n recurring jobs for about span. A fifth recur every second and the rest
// every five, so all share a tick. A third skip the ticks that they miss.
func (p *producer) keepCrons(ctx context.Context, n int, span time.Duration) {
	name, end := func(i int) string { return fmt.Sprint("digest", i) }, time.Now().Add(span)
	forEach(ctx, n, func(i int) error {
		set := line{event: "cron", job: i, number: 5}
		if i%5 == 0 {
			set.number = 1
		}
		cron := jobs.Cron{Name: name(i), Spec: fmt.Sprintf("*/%d * * * * *", set.number)}
		if i%3 == 1 {
			cron.SkipMissed, set.word = true, "skip"
		}
		info, err := tickKind.SetCron(ctx, p.client, cron, task{ID: i})
		if err == nil {
			set.time = info.Next[0]
			p.log.write(set)
		}
		return err
	})
	if n > 0 {
		p.pauseCron(ctx, 0, name(0), end)
	}
	sleep(ctx, time.Until(end))
	for i := range n {
		p.log.write(line{event: "uncron", job: i})
	}
	forEach(ctx, n, func(i int) error {
		_, err := p.client.RemoveCron(ctx, mailQueue, name(i))
		return err
	})
}

// pauseCron pauses a recurring job for three seconds in every fifteen, until end.
func (p *producer) pauseCron(ctx context.Context, number int, name string, end time.Time) {
	set := func(paused bool, begins, answered string) {
		p.log.write(line{event: begins, job: number})
		insist(ctx, func() error {
			_, err := admin.New(p.client).PauseCron(ctx, mailQueue, name, paused)
			return err
		})
		p.log.write(line{event: answered, job: number})
	}
	for time.Until(end) > 3*time.Second && ctx.Err() == nil {
		set(true, "cronpause", "cronpaused")
		sleep(ctx, 3*time.Second)
		set(false, "cronresume", "cronresumed")
		sleep(ctx, min(12*time.Second, time.Until(end)))
	}
}

// runCronByHand sets a recurring job, numbered n, whose ticks are far off, and runs it every two seconds for about span.
func (p *producer) runCronByHand(ctx context.Context, n int, span time.Duration) {
	cron := jobs.Cron{Name: "by hand", Spec: "@every 1000h"}
	for end := time.Now().Add(span); time.Now().Before(end) && sleep(ctx, 2*time.Second); {
		info, err := tickKind.SetCron(ctx, p.client, cron, task{ID: n})
		for try := 0; try < 2 && err == nil; try++ { // the second has the same revision, and must make no job
			var job jobs.Ref
			job, _, err = p.client.RunCron(ctx, mailQueue, cron.Name, info.Revision)
			if at, bad := time.Parse(time.RFC3339, strings.TrimPrefix(job.Key, cron.Name+"@")); bad == nil {
				p.log.write(line{event: "offer", job: tickNumber(n, at), time: at})
			}
		}
	}
	insist(ctx, func() error {
		_, err := p.client.RemoveCron(ctx, mailQueue, cron.Name)
		return err
	})
}

// tickNumber returns the number of a recurring job's job in the journal.
func tickNumber(cron int, tick time.Time) int { return -(cron*ticksPerCron + int(tick.Unix())) }

// forEach insists on a call for each number below n, several at a time.
func forEach(ctx context.Context, n int, call func(i int) error) {
	var calls errgroup.Group
	calls.SetLimit(16)
	for i := range n {
		calls.Go(func() error { insist(ctx, func() error { return call(i) }); return nil })
	}
	_ = calls.Wait() // none fails
}
