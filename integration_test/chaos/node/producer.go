package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

const pauseAfterError = 100 * time.Millisecond

// A producer makes the calls that an application would, and journals both ends of each.
type producer struct {
	client  *jobs.Client
	db      *sql.DB // or nil
	log     *journal
	cancels sync.WaitGroup
}

// schedule offers orders for as long as that is safe and needed.
func (p *producer) schedule(ctx context.Context, kind jobs.Kind[task], orders []order) {
	for {
		orders = p.offer(ctx, kind, orders)
		if len(orders) == 0 || !sleep(ctx, pauseAfterError) {
			return
		}
	}
}

// offer makes one call, and returns the unconfirmed orders that may be offered again.
func (p *producer) offer(ctx context.Context, kind jobs.Kind[task], orders []order) (again []order) {
	now, entries, lines := time.Now(), make([]jobs.Entry[task], len(orders)), make([]line, len(orders))
	var marks []line
	for i, o := range orders {
		e := jobs.Entry[task]{Args: o.task, In: o.delay}
		if o.Size > 0 {
			e.Args.Filler = o.filler()
		}
		if o.keyed {
			e.Key = strconv.Itoa(o.ID)
		}
		if o.absolute {
			e.At, e.In = now.Add(o.delay), 0
		}
		if o.startWithin > 0 {
			deadline := now.Add(o.delay + o.startWithin).Truncate(time.Millisecond)
			e.Options, marks = append(e.Options, jobs.StartBy(deadline)), append(marks, line{event: "deadline", job: o.ID, time: deadline})
		}
		if o.urgent {
			e.Options, marks = append(e.Options, jobs.Urgent()), append(marks, line{event: "urgent", job: o.ID})
		}
		if o.limited {
			marks = append(marks, line{event: "limited", job: o.ID})
		}
		if o.group > 0 {
			e.Options = append(e.Options, jobs.Group(strconv.Itoa(o.group)), jobs.UniqueFor(time.Hour))
			mark := line{event: "group", job: o.ID, number: o.group}
			if o.ordered {
				e.Options, mark.word = append(e.Options, jobs.Ordered()), "ordered"
			}
			marks = append(marks, mark)
		}
		if o.summary {
			e.Options, marks = append(e.Options, jobs.After(strconv.Itoa(o.ID), 0)), append(marks, line{event: "summary", job: o.ID})
		}
		if o.lot > 0 {
			marks = append(marks, line{event: "lot", job: o.ID, number: o.lot})
		}
		if isTagged(o.lot) {
			e.Options = append(e.Options, jobs.Tag(strconv.Itoa(o.lot)))
		}
		entries[i], lines[i] = e, line{event: "offer", job: o.ID, time: now.Add(o.delay)}
	}
	p.log.write(append(marks, lines...)...)
	receipts, err := p.call(ctx, kind, entries)

	for i, o := range orders {
		lines[i] = line{event: "answer", job: o.ID, word: "unknown"}
		switch {
		case i < len(receipts) && receipts[i].Status != "":
			lines[i].word = "=" + receipts[i].Key
			if o.cancelAfter > 0 {
				p.cancels.Go(func() { p.cancel(ctx, o.ID, receipts[i].Ref, now.Add(o.cancelAfter)) })
			}
		case errors.Is(err, jobs.ErrNotStored):
			lines[i].word = "refused"
			again = append(again, o)
		case o.keyed:
			again = append(again, o)
		}
	}
	p.log.write(lines...)
	return again
}

func (p *producer) call(ctx context.Context, kind jobs.Kind[task], entries []jobs.Entry[task]) ([]jobs.Receipt, error) {
	if len(entries) > 1 {
		return kind.ScheduleMany(ctx, p.client, entries)
	}
	e := entries[0]
	if e.Key != "" {
		e.Options = append(e.Options, jobs.Key(e.Key))
	}
	if e.At.IsZero() {
		receipt, err := kind.ScheduleIn(ctx, p.client, e.In, e.Args, e.Options...)
		return []jobs.Receipt{receipt}, err
	}
	receipt, err := kind.ScheduleAt(ctx, p.client, e.At, e.Args, e.Options...)
	return []jobs.Receipt{receipt}, err
}

// cancel tries from the given time until it has an answer.
func (p *producer) cancel(ctx context.Context, id int, job jobs.Ref, at time.Time) {
	if !sleep(ctx, time.Until(at)) {
		return
	}
	p.log.write(line{event: "cancel", job: id})
	for {
		result, err := p.client.Cancel(ctx, job)
		if err == nil {
			p.log.write(line{event: "cancelled", job: id, word: cmp.Or(string(result.Was), "absent")})
			return
		}
		if !sleep(ctx, pauseAfterError) {
			return
		}
	}
}

// insist makes a call until it succeeds.
func insist(ctx context.Context, call func() error) {
	for call() != nil {
		if !sleep(ctx, pauseAfterError) {
			return
		}
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
