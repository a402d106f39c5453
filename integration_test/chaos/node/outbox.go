package main

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/outbox"
)

// firstRow puts the numbers of the outbox's jobs above those of the campaigns.
const firstRow = 1_300_000_000

// fillOutbox schedules jobs in transactions for about span. Of ten, one is rolled back. Two
// are for tomorrow, and the next transaction cancels the one and brings the other forward.
func (p *producer) fillOutbox(ctx context.Context, seed uint64, span time.Duration) {
	box, err := outbox.New(p.client, outbox.Config{Dialect: outbox.Postgres})
	rng := rand.New(rand.NewPCG(seed, 0xb0c5))
	for id, end := firstRow, time.Now().Add(span); err == nil && time.Now().Before(end) && sleep(ctx, 10*time.Millisecond); id++ {
		kind, key, fate := kinds[rng.IntN(len(kinds))], strconv.Itoa(id), rng.IntN(10)
		const rolledBack, cancelled, broughtForward = 0, 1, 2
		delay := time.Duration(rng.Int64N(int64(time.Second)))
		p.log.write(line{event: "row", job: id}, line{event: "offer", job: id, time: time.Now().Add(delay)})

		first := delay
		if fate == cancelled || fate == broughtForward {
			first = 24 * time.Hour
		}
		err = p.transact(ctx, box, fate != rolledBack, func(c jobs.Scheduler) error {
			_, err := kind.ScheduleIn(ctx, c, first, task{ID: id}, jobs.Key(key))
			return err
		})
		if fate == rolledBack {
			p.log.write(line{event: "answer", job: id, word: "refused"})
			continue
		}
		p.log.write(line{event: "answer", job: id, word: "=" + key})
		if fate != cancelled && fate != broughtForward {
			continue
		}
		err = errors.Join(err, p.transact(ctx, box, true, func(c jobs.Scheduler) (err error) {
			if fate == cancelled {
				p.log.write(line{event: "cancel", job: id}, line{event: "cancelled", job: id, word: "scheduled"})
				_, err = kind.Cancel(ctx, c, key)
			} else {
				_, err = kind.RescheduleIn(ctx, c, key, delay)
			}
			return err
		}))
	}
	if err != nil {
		log.Fatal(err) // no fault hits the database
	}
}

func (p *producer) transact(ctx context.Context, box *outbox.Box, commit bool, change func(jobs.Scheduler) error) error {
	tx, err := p.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := change(box.In(tx)); err != nil || !commit {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}
