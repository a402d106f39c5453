package jobs

import (
	"context"

	"github.com/dueq-go/dueq/internal/store"
)

// ErrQueueInUse means that a queue cannot be removed, because it has jobs,
// recurring jobs or workers. It is also ErrNotStored.
var ErrQueueInUse = store.ErrQueueInUse

// RemoveQueue forgets an empty queue: its name, pause, limits, counters, results and
// history. Keys that [UniqueFor] keeps taken stay so. It reports whether there was such a queue. Using the name again starts a new one.
func (c *Client) RemoveQueue(ctx context.Context, name string) (found bool, err error) {
	err = c.changeQueue(name, func(q *store.Queue) (err error) {
		found, err = q.Remove(ctx)
		return err
	})
	return found, err
}
