package main

import (
	"bytes"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/jobs"
)

const mailQueue = "mail{4}"

var kinds = []jobs.Kind[task]{
	jobs.Define[task]("order.close", jobs.Queue("orders")),
	jobs.Define[task]("mail.send", jobs.Queue(mailQueue)),
}

// moversKinds each have a queue whose only worker is one of the movers.
var moversKinds = []jobs.Kind[task]{
	jobs.Define[task]("order.close", jobs.Queue("solo0")),
	jobs.Define[task]("order.close", jobs.Queue("solo1")),
	jobs.Define[task]("order.close", jobs.Queue("solo2")),
}

const (
	batchSize  = 100
	singles    = 3 // of each batch, scheduled by calls of their own
	retryDelay = 300 * time.Millisecond
	timeout    = 30 * time.Minute // of a run
	// slowPerSecond is, for each producer, enough that most faults of a worker
	// hit a running job, and too few to fill the pools at any rate of jobs.
	slowPerSecond = 3
	// largePerSecond is, for each producer, how many payloads are of any size up to largest.
	largePerSecond = 1
	// largest is the filler that, in base64 and with the other arguments, just fits in 1 MiB.
	largest = (1<<20 - 256) / 4 * 3
)

// A task is a job's arguments: its number, and what its handler is to do.
type task struct {
	ID         int
	Takes      time.Duration `json:",omitzero"`
	FailOnce   bool          `json:",omitzero"`
	FailAlways bool          `json:",omitzero"`
	Doomed     bool          `json:",omitzero"`
	// DiesUntil, in Unix ms, makes a job that is due before it die. The workers retry it.
	DiesUntil int64 `json:",omitzero"`
	// SnoozeUntil, in Unix ms, makes a job that is due before it snooze.
	SnoozeUntil int64 `json:",omitzero"`
	// Again makes it return a successor in place of that snooze.
	Again  bool   `json:",omitzero"`
	Size   int    `json:",omitzero"`
	Filler []byte `json:",omitzero"`
}

func (t task) filler() []byte {
	return bytes.Repeat([]byte{byte(t.ID), byte(t.ID >> 8), 0, 0xff}, t.Size/4)
}

// An order is a task, and how its producer is to treat it.
type order struct {
	task
	keyed           bool
	delay           time.Duration
	absolute        bool          // the delay is given as a time
	cancelAfter     time.Duration // 0 is never
	startWithin     time.Duration // of its due time; 0 is no deadline
	urgent, limited bool
	group           int // 0 is none
	ordered         bool
	summary         bool // of the campaign that has its number
	lot             int  // of those that are cancelled together; 0 is none
}

// A workload is one producer's share of the jobs.
type workload struct {
	renameAt     int64 // Unix ms
	seed         uint64
	first, count int
	crons        int
	span         time.Duration
}

// draw makes the next order. Only the seed and its place decide what it is.
func (w workload) draw(rng *rand.Rand, id int) order {
	upTo := func(d time.Duration) time.Duration { return 1 + time.Duration(rng.Int64N(int64(d))) }
	o := order{task: task{ID: id}, keyed: rng.IntN(4) > 0, absolute: rng.IntN(4) == 0}
	if rng.IntN(4) > 0 {
		o.delay = upTo(3 * time.Second)
	}
	o.urgent = rng.IntN(50) == 0
	if rng.IntN(50) == 0 {
		// Either side of a retry's delay, and of the wait that a fault causes.
		o.startWithin, o.absolute = 2*time.Millisecond+upTo(2*retryDelay), true
	}
	if rng.IntN(200) == 0 && o.startWithin == 0 { // or fetching it would hide the time of the claim
		o.Size = 4 << 10 // stored externally from its record
	}
	if rng.Float64() < min(largePerSecond*w.span.Seconds()/float64(w.count), 0.05) && o.startWithin == 0 {
		o.Size = min(rng.IntN(largest*5/4), largest) // a fifth are at the limit
	}
	if rng.Float64() < min(slowPerSecond*w.span.Seconds()/float64(w.count), 0.05) {
		o.Takes = time.Second + upTo(time.Second)
		return o
	}
	switch n := rng.IntN(1000); {
	case n < 20:
		o.FailOnce = true
	case n < 40:
		o.SnoozeUntil = time.Now().Add(o.delay + retryDelay).UnixMilli()
		o.Again = n < 30 && o.startWithin == 0 // a successor has no deadline
	case n < 50:
		o.Takes = upTo(20 * time.Millisecond)
	case n < 51:
		o.Doomed = true
	}
	if rng.IntN(50) == 0 {
		// Half of the cancels aim at the due time, to race with the move and the claim.
		o.cancelAfter = upTo(o.delay + retryDelay)
		if rng.IntN(2) == 0 {
			o.cancelAfter = max(o.delay-10*time.Millisecond, 0) + upTo(20*time.Millisecond)
		}
	}
	return o
}

// produce spreads the jobs evenly over the span, and catches up after an outage.
func (w workload) produce(ctx context.Context, p *producer) {
	rng, began := rand.New(rand.NewPCG(w.seed, uint64(w.first))), time.Now()
	p.setLimits(ctx)
	var steering sync.WaitGroup
	defer steering.Wait()
	if w.first == 0 && w.count > 0 {
		steering.Go(func() { p.steer(ctx, rand.New(rand.NewPCG(w.seed, 0x57ee)), w.span, "") })
		steering.Go(func() { p.keepCrons(ctx, w.crons, w.span) })
		steering.Go(func() { p.cancelLots(ctx, min(max(w.count/500, smallestLot), largestLot), w.span) })
		steering.Go(func() { p.feedGroups(ctx, w.seed, w.span) })
		steering.Go(func() { p.reindex(ctx, w.seed, w.span) })
		steering.Go(func() { p.runCampaigns(ctx, w.seed, w.span) })
		steering.Go(func() { p.runCronByHand(ctx, w.crons, w.span) })
		steering.Go(func() { p.subscribe(ctx, w.span, time.UnixMilli(w.renameAt)) })
		steering.Go(func() { p.gather(ctx, w.span) })
		if p.db != nil {
			steering.Go(func() { p.fillOutbox(ctx, w.seed, w.span) })
		}
	}
	perLimited := max(int(float64(w.count/batchSize)*limitedEvery.Seconds()/w.span.Seconds()), 2) // batches
	var calls errgroup.Group
	calls.SetLimit(16)
	for sent := 0; sent < w.count && sleep(ctx, time.Until(began.Add(w.span/time.Duration(w.count)*time.Duration(sent)))); sent += batchSize {
		kind, orders := kinds[rng.IntN(len(kinds))], make([]order, min(batchSize, w.count-sent))
		if sent/batchSize%10 == 1 {
			kind = bystanderKind
		} else if sent/batchSize%30 == 2 {
			kind = moversKinds[rng.IntN(len(moversKinds))]
		}
		for i := range orders {
			orders[i] = w.draw(rng, w.first+sent+i)
			if sent/batchSize%perLimited == 0 {
				kind, orders[i] = limitedKind, limited(rng, orders[i])
			}
		}
		for i := 0; len(orders) > 0; i++ {
			part := orders
			if i < singles {
				part = orders[:1]
			}
			orders = orders[len(part):]
			calls.Go(func() error { p.schedule(ctx, kind, part); return nil })
		}
	}
	_ = calls.Wait() // outcomes are in the journal
	p.cancels.Wait()
}

// tick schedules a job every 50 ms, with a delay so that it needs a mover.
func tick(ctx context.Context, p *producer) {
	var calls sync.WaitGroup
	for id := 0; sleep(ctx, 50*time.Millisecond); id++ {
		calls.Go(func() { p.offer(ctx, kinds[0], []order{{task: task{ID: id}, delay: 20 * time.Millisecond}}) })
	}
	calls.Wait()
}

// hold schedules one job that keeps its worker busy.
func hold(ctx context.Context, p *producer) {
	p.schedule(ctx, kinds[0], []order{{task: task{Takes: 10 * time.Minute}, keyed: true}})
}
