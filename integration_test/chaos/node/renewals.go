package main

import (
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// A renewal is one round of a chain, which goes on until it is cancelled or its end has come.
type renewal struct {
	ID, Round int
	End       time.Time
}

// The kind is renamed and moved during the run. Both definitions are live from the time of the
// rename, for bothLiveFor.
var (
	oldRenewal = jobs.Define[renewal]("renew", jobs.Queue("plans"))
	newRenewal = jobs.Define[renewal]("subscription.renew", jobs.Queue("billing{3}"), jobs.Formerly("plans", "renew"))
)

const renewEvery, bothLiveFor = 250 * time.Millisecond, 4 * time.Second

// workOnRenewals runs a pool with the old definition, and from some time after the rename one with the new.
func workOnRenewals(ctx context.Context, c *jobs.Client, log *journal, renameAt time.Time) error {
	run := func(ctx context.Context, kind jobs.Kind[renewal]) error {
		var r jobs.Registry
		kind.Handle(&r, func(_ context.Context, j *jobs.Job[renewal]) error {
			next := j.Args
			log.write(line{event: "renew", job: next.ID, time: j.Due, number: next.Round, word: j.IdempotencyKey()})
			switch next.Round++; {
			case j.Attempt == 1 && (next.ID+next.Round)%5 == 0:
				return jobs.RetryAfter(retryDelay, errPlanned)
			case j.Start.After(next.End):
				log.write(line{event: "lapsed", job: next.ID})
				return nil
			case j.Start.Sub(j.FirstDue) > time.Second: // after a fault, skip the rounds that were missed
				return j.Again(renewEvery, next)
			}
			return j.AgainAt(j.FirstDue.Add(renewEvery), next)
		})
		return pool.Run(ctx, c, &r, pool.Config{Concurrency: 4})
	}
	before, stop := context.WithDeadline(ctx, renameAt.Add(bothLiveFor*time.Duration(os.Getpid()%4)/4))
	defer stop()
	if before.Err() == nil {
		if err := run(before, oldRenewal); err != nil || ctx.Err() != nil {
			return err
		}
	}
	return run(ctx, newRenewal)
}

// subscribe starts chains for about span. Each is scheduled a second time, which must change nothing, and
// then cancelled. Once the old definition is gone, some chains still start under it, as over HTTP they could.
func (p *producer) subscribe(ctx context.Context, span time.Duration, renameAt time.Time) {
	definition := func() jobs.Kind[renewal] {
		if since := time.Since(renameAt); since < 0 || since < bothLiveFor && rand.IntN(2) == 0 || rand.IntN(4) == 0 {
			return oldRenewal
		}
		return newRenewal
	}
	var chains sync.WaitGroup
	defer chains.Wait()
	for id, end := 1, time.Now().Add(span); time.Now().Before(end) && sleep(ctx, 150*time.Millisecond); id++ {
		chains.Go(func() {
			key, first := strconv.Itoa(id), renewal{ID: id, End: time.Now().Add(10 * time.Second)}
			p.log.write(line{event: "subscribe", job: id})
			for range 2 {
				insist(ctx, func() error {
					_, err := definition().Schedule(ctx, p.client, first, jobs.Key(key))
					return err
				})
				sleep(ctx, rand.N(4*renewEvery))
			}
			p.log.write(line{event: "unsubscribe", job: id})
			var result jobs.CancelResult
			insist(ctx, func() (err error) {
				result, err = definition().Cancel(ctx, p.client, key)
				return err
			})
			p.log.write(line{event: "unsubscribed", job: id, word: strconv.FormatBool(result.Found)})
		})
	}
}
