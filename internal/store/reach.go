package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dueq-go/dueq/internal/conn"
)

// ShardPatience is how long a read of many queues waits for one server of a
// cluster, before it goes on without that server's queues.
const ShardPatience = 2 * time.Second

// reach returns nil once the server that holds key answers, within ShardPatience.
func (s *Store) reach(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, ShardPatience)
	defer cancel()
	err := s.conn.Do(ctx, key, func(c *conn.Conn) error {
		_, err := c.Do("EXISTS", key)
		if conn.Says(err, "ASK ") { // only this key's slot migrates
			return nil
		}
		return err
	})
	if conn.Forbidden(err) { // it has answered, and may allow other keys
		return nil
	}
	return err
}

// QueueNamesPromptly is QueueNames, but does not wait for a server to come back.
// With an error it returns the queues that this store has used.
func (s *Store) QueueNamesPromptly(ctx context.Context) (names []string, err error) {
	if err = s.reach(ctx, s.queuesKey()); err == nil {
		names, err = s.QueueNames(ctx)
	}
	if err == nil {
		return names, nil
	}
	return s.withUsed(nil), fmt.Errorf("list the queues: %w", err)
}

// withUsed adds the queues that this store has used to names, and sorts them.
func (s *Store) withUsed(names []string) []string {
	for key := range s.queues.Range {
		name, _ := key.(string)
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A batchReader reads queues that are on one server. It is given their indexes among the names.
type batchReader func(indexes []int) error

// readBatches calls read for batches of the named queues, several at a time. It
// returns an error for each queue: its batch's, or that of a server that does not answer.
func (s *Store) readBatches(ctx context.Context, names []string, size int, read batchReader) []error {
	errs := make([]error, len(names))
	fail := func(indexes []int, err error) {
		for _, i := range indexes {
			errs[i] = err
		}
	}
	var servers sync.WaitGroup
	for _, indexes := range s.byServer(ctx, names) {
		servers.Go(func() {
			if err := s.reach(ctx, s.Queue(names[indexes[0]]).void); err != nil {
				fail(indexes, outOfTime(ctx, err))
				return
			}
			var batches errgroup.Group
			batches.SetLimit(8)
			for batch := range slices.Chunk(indexes, size) {
				batches.Go(func() error {
					fail(batch, outOfTime(ctx, read(batch)))
					return nil
				})
			}
			_ = batches.Wait() // the errors are in errs
		})
	}
	servers.Wait()
	return errs
}

// byServer groups the indexes of names by their queues' servers. Those that have none are under "".
func (s *Store) byServer(ctx context.Context, names []string) map[string][]int {
	ctx, cancel := context.WithTimeout(ctx, ShardPatience)
	defer cancel()
	groups := map[string][]int{}
	for i, name := range names {
		addr, _ := s.conn.Locate(ctx, s.Queue(name).void) // reading the queue finds the error again
		groups[addr] = append(groups[addr], i)
	}
	return groups
}

// ErrOutOfTime marks a queue that was not read because the caller's time ran
// out. It says nothing of the queue's health.
var ErrOutOfTime = errors.New("the time for reading all queues ran out")

func outOfTime(ctx context.Context, err error) error {
	// A call's own deadline may pass just before ctx hears of it.
	if deadline, ok := ctx.Deadline(); err != nil && ok && !time.Now().Before(deadline) {
		return fmt.Errorf("%w: %w", ErrOutOfTime, err)
	}
	return err
}

// ReadQueues calls read for each of the named queues, several at a time, and
// returns a result and an error for each. A server that is down holds up no other.
func ReadQueues[T any](ctx context.Context, s *Store, names []string, read func(*Queue) (T, error)) ([]T, []error) {
	results := make([]T, len(names))
	return results, s.readBatches(ctx, names, 1, func(indexes []int) (err error) {
		results[indexes[0]], err = read(s.Queue(names[indexes[0]]))
		return err
	})
}
