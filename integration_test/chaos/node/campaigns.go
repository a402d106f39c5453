package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A campaign is a tag with a few members, which have steps, and a summary after them. The
// summary's number is a multiple of campaignSpan, and the members have the next ones.
const firstCampaign, campaignSpan, members = 1_200_000_000, 10, 4

var (
	memberKinds = []jobs.Kind[int]{jobs.Define[int]("member", jobs.Queue("orders")), jobs.Define[int]("member", jobs.Queue(mailQueue))}
	goAhead     = jobs.DefineSignal[int]("go ahead")
)

const signalTimeout = 200 * time.Millisecond

// runCampaigns begins a few campaigns a second, for about span.
func (p *producer) runCampaigns(ctx context.Context, seed uint64, span time.Duration) {
	// Failovers can leave a backlog of minutes, and a member joins its back after each wait.
	ctx, cancel := context.WithTimeout(ctx, 2*span+2*time.Minute)
	defer cancel()
	var following sync.WaitGroup
	defer following.Wait()
	rng := rand.New(rand.NewPCG(seed, 0xca3b))
	for id, end := firstCampaign, time.Now().Add(span); time.Now().Before(end) && sleep(ctx, 300*time.Millisecond); id += campaignSpan {
		for member := id + 1; member <= id+members; member++ {
			var receipt jobs.Receipt
			insist(ctx, func() (err error) {
				receipt, err = memberKinds[member%2].Schedule(ctx, p.client, member, jobs.Key(strconv.Itoa(member)), jobs.Tag(strconv.Itoa(id)), jobs.UniqueFor(time.Hour))
				return err
			})
			p.log.write(line{event: "member", job: member})
			delay := time.Duration(rng.Int64N(int64(signalTimeout * 3 / 2)))
			following.Go(func() { p.follow(ctx, member, receipt, delay) })
		}
		p.schedule(ctx, kinds[id/campaignSpan%2], []order{{task: task{ID: id}, keyed: true, summary: true}})
	}
}

// follow sends a member its signal after a delay, and waits for its result.
func (p *producer) follow(ctx context.Context, member int, receipt jobs.Receipt, delay time.Duration) {
	sleep(ctx, delay)
	insist(ctx, func() error {
		result, err := goAhead.Send(ctx, p.client, receipt.Ref, member)
		if err == nil {
			p.log.write(line{event: "signal", job: member, word: string(result)})
		}
		return err
	})
	if !receipt.TakenUntil.IsZero() { // a repeated call found it done
		return
	}
	result, err := jobs.Await[int](ctx, p.client, receipt)
	if err != nil {
		result = -1
	}
	p.log.write(line{event: "result", job: member, number: result})
}

func handleMembers(r *jobs.Registry, log *journal) {
	for _, kind := range memberKinds {
		kind.Handle(r, func(ctx context.Context, j *jobs.Job[int]) error {
			drawn, err := jobs.Step(ctx, "draw", func(context.Context) (int, error) { return 1 + rand.IntN(1e9), nil })
			if err != nil {
				return err
			}
			log.write(line{event: "step", job: j.Args, number: drawn})
			jobs.Progress(ctx, 1, 3)
			if err := j.Checkpoint(ctx, j.Args); err != nil {
				return err
			}
			value, _, err := goAhead.Wait(ctx, signalTimeout)
			if err != nil {
				return err
			}
			log.write(line{event: "waited", job: j.Args, number: value})
			if err := errors.Join(jobs.Sleep(ctx, "rest", signalTimeout), jobs.SetResult(ctx, drawn)); err != nil {
				return err
			}
			log.write(line{event: "finish", job: j.Args})
			return nil
		})
	}
}
