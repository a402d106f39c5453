package relay

import (
	"context"
	"errors"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// A roomKeeper cuts a relay's batches down to the room in their queue. A queue refuses a whole batch
// that does not fit, so a batch larger than its capacity would never go through.
//
// In a queue with parts it always looks first. Otherwise a batch would be stored in some parts and
// refused in another, which is full or down, and each repeat would run the stored jobs again.
type roomKeeper struct{ wasFull bool }

// fit returns how many of n entries to schedule.
func (k *roomKeeper) fit(ctx context.Context, q store.Whole, n int) (int, error) {
	if !k.wasFull && record.CountParts(q.Name) == 1 {
		return n, nil
	}
	stats, err := q.Stats(ctx)
	if err != nil || stats.Flow.Capacity == 0 {
		k.wasFull = err != nil
		return n, err
	}
	return min(n, max(stats.Room, 1)), nil
}

// note takes the error of a batch, and returns it.
func (k *roomKeeper) note(err error) error {
	k.wasFull = k.wasFull || errors.Is(err, store.ErrQueueFull)
	return err
}
