package pool

import (
	"cmp"
	"slices"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
)

// batchRoutes returns the batch handlers that a queue is meant for: its own, or
// those that other queues lend it if it has no handler at all.
func batchRoutes(t *table, queue string) []route {
	return slices.DeleteFunc(slices.Clone(t.MeantFor(queue)), func(r route) bool { return r.BatchSize == 0 })
}

// batchRoom returns how many workers let each of a queue's batch handlers form
// one batch while another runs.
func batchRoom(t *table, queue string) int {
	room := 0
	for _, r := range batchRoutes(t, queue) {
		room += 2 * r.BatchSize
	}
	return min(room, maxConcurrency)
}

// checkBatches refuses settings under which a queue's batches could not fill or run.
func (cfg *Config) checkBatches(t *table, queue string) error {
	n := cfg.concurrency(t, queue)
	for _, r := range batchRoutes(t, queue) {
		if n < r.BatchSize {
			return record.Invalid("batches of %d cannot fill in the queue %q, whose concurrency is %d jobs: give %d or more, or leave it unset",
				r.BatchSize, queue, n, r.BatchSize)
		}
		if timeout := cmp.Or(r.Policy.Timeout, cfg.Timeout, dispatch.Default.Timeout); r.BatchWait >= timeout {
			return record.Invalid("a batch of %q waits %s to fill, which uses up its timeout of %s: give a shorter wait", r.Kind, r.BatchWait, timeout)
		}
	}
	return nil
}
