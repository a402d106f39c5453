package store

import (
	"context"
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// TestACancelWinsAtAnyMomentOfAMove plays a worker that moves a successor, and may die at any step,
// against the calls of a cancel, in any order. With no cancel, the key must end up with one job.
func TestACancelWinsAtAnyMomentOfAMove(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	rapid.Check(t, func(rt *rapid.T) {
		s := openQueue(t, testredis.Namespace(t)).store
		defer s.Close()
		former, present := record.Name{Queue: "q", Kind: "old"}, record.Name{Queue: rapid.SampledFrom([]string{"q", "other"}).Draw(rt, "queue"), Kind: "new"}
		names, q := []record.Name{present, former}, s.Queue(former.Queue)
		_, err := q.Schedule(ctx, []Job{{ID: record.ID{Kind: former.Kind, Key: "7"}, Record: record.Record{Settings: record.Settings{Tags: []string{"t"}}}}})
		must(rt, errors.Join(err, s.Declare(ctx, names)))
		pool := q.Join("pool", time.Hour, Profile{Concurrency: 1})
		claim := func() (claimed []Delivery) {
			result, err := pool.Exchange(ctx, ExchangeRequest{Want: 1})
			must(rt, err)
			return result.Claimed
		}

		ack := &Ack{Of: &claim()[0], Outcome: record.Again, Delay: time.Hour, End: time.Now(), Moved: true}
		var worker, canceller []func() error
		for _, step := range q.newSuccessorMove(ack, present).calls() {
			worker = append(worker, func() (err error) {
				if ack.Moved {
					ack.Moved, err = step(ctx)
				}
				return err
			})
		}
		worker = append(worker, func() error {
			_, err := pool.Exchange(ctx, ExchangeRequest{Acks: []*Ack{ack}})
			return err
		})
		worker = worker[:rapid.SampledFrom([]int{4, 4, 3, 2, 1}).Draw(rt, "steps before the worker dies")]
		canceller = drawCancel(ctx, rt, s, names)
		isCancelled := len(canceller) > 0
		for len(worker)+len(canceller) > 0 {
			next := &worker
			if len(worker) == 0 || len(canceller) > 0 && rapid.Bool().Draw(rt, "the cancel goes on") {
				next = &canceller
			}
			must(rt, (*next)[0]())
			*next = (*next)[1:]
		}

		must(rt, pool.Leave(ctx))
		for _, recovered := range claim() {
			_, err := q.Settle(ctx, &recovered, names)
			must(rt, err)
		}
		left := 0
		for _, name := range names {
			jobs, err := s.Queue(name.Queue).Describe(ctx, record.ID{Kind: name.Kind, Key: "7"})
			must(rt, err)
			left += len(jobs)
		}
		if isCancelled && left > 0 || !isCancelled && left != 1 {
			rt.Fatalf("the key has %d jobs; it was cancelled: %t", left, isCancelled)
		}
	})
}

// drawCancel returns the calls of a cancel under either name, of a cancel by tag, or none.
func drawCancel(ctx context.Context, t *rapid.T, s *Store, names []record.Name) (calls []func() error) {
	switch rapid.SampledFrom([]string{"present", "former", "former", "tag", "none"}).Draw(t, "cancel") {
	case "none":
		return nil
	case "tag":
		return []func() error{func() error {
			_, err := s.CancelTag(ctx, "t", false)
			return err
		}}
	case "former":
		names = []record.Name{names[1], names[0]}
	}
	for _, name := range visitingOrder(names) {
		calls = append(calls, func() error {
			_, err := s.Queue(name.Queue).cancelHere(ctx, []Target{{ID: record.ID{Kind: name.Kind, Key: "7"}}}, cancelOption{Located: true})
			return err
		})
	}
	return calls
}
