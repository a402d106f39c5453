package jobs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
)

// BatchConfig says when a batch starts: when it has Size jobs, or when Wait has passed.
type BatchConfig struct {
	// Size is the maximum number of jobs in a batch. Default 100, at most 10,000. Each job takes
	// one of its queue's workers, so a pool raises its default concurrency to fit two batches, and
	// refuses an explicit concurrency that is below Size.
	Size int
	// Wait is how long the first job waits for others. It counts towards the
	// job's timeout. Default 100 ms.
	Wait time.Duration
}

const maxBatchSize = 10_000

// A Batch is a set of jobs from one queue that are handled together.
type Batch[T any] struct {
	// Jobs has at least one job. The earliest due is first.
	Jobs []*Job[T]

	mu       sync.Mutex
	outcomes map[*Job[T]]error
}

// SetOutcome sets the outcome of j, one of b.Jobs: nil for done, or anything else that a [Handler]
// can return. The outcome takes effect when the handler ends, whatever the handler returns.
// SetOutcome is safe for concurrent use.
func (b *Batch[T]) SetOutcome(j *Job[T], outcome error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outcomes == nil {
		b.outcomes = map[*Job[T]]error{}
	}
	b.outcomes[j] = outcome
}

// A BatchHandler runs a batch of jobs whose arguments are not decoded.
//
// What it returns, or its panic, is the outcome of every job that was not given its own outcome with
// [Batch.SetOutcome]. Its context carries the values of one job's context. The context ends at the
// first job's timeout, when the worker is stopping and can wait no longer, or when every job has
// been interrupted or lost.
type BatchHandler = func(ctx context.Context, b *Batch[[]byte]) error

// HandleBatch registers a handler that takes many of the kind's jobs at a time, for example to
// write them with one SQL UPDATE. See [BatchHandler] for what it returns.
//
// Middleware, attempts and events still apply to each job separately. A job whose payload does not
// decode is put off, as with [Kind.Handle], and the rest of the batch runs without it.
func (k Kind[T]) HandleBatch(r *Registry, cfg BatchConfig, handle func(ctx context.Context, b *Batch[T]) error) {
	if k.err == nil && (cfg.Size < 0 || cfg.Size > maxBatchSize) {
		k.err = record.Invalid("the batch size is %d: give 1 to %d", cfg.Size, maxBatchSize)
	}
	if k.err == nil && cfg.Wait < 0 {
		k.err = record.Invalid("the batch wait is %s: give a positive one, or 0 for the default", cfg.Wait)
	}
	batcher := &dispatch.Batcher[Job[T]]{
		Size: cmp.Or(cfg.Size, 100), Wait: cmp.Or(cfg.Wait, 100*time.Millisecond),
		Run: func(ctx context.Context, jobs []*Job[T], outcomes map[*Job[T]]error) error {
			return runBatch(ctx, handle, jobs, outcomes)
		},
	}
	route := k.route(func(ctx context.Context, j *Job[T]) error { return batcher.Join(ctx, j.Queue, j) })
	route.BatchSize, route.BatchWait = batcher.Size, batcher.Wait
	hidden.Open(r).Add(route, k.definitionError())
}

// HandleBatchMatch is [Registry.HandleMatch] for batches. A batch can hold jobs
// of all the kinds that match.
func (r *Registry) HandleBatchMatch(pattern string, cfg BatchConfig, handle BatchHandler, opts ...KindOption) {
	definePattern(pattern, opts).HandleBatch(r, cfg, handle)
}

var errStrayOutcome = errors.New("SetOutcome was given a job that is not in the batch: pass a pointer from Batch.Jobs, not a copy's")

func runBatch[T any](ctx context.Context, handle func(context.Context, *Batch[T]) error, jobs []*Job[T], outcomes map[*Job[T]]error) (err error) {
	b := &Batch[T]{Jobs: slices.Clone(jobs)}
	slices.SortStableFunc(b.Jobs, func(x, y *Job[T]) int { return x.Due.Compare(y.Due) })
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		maps.Copy(outcomes, b.outcomes)
		for _, j := range jobs {
			delete(b.outcomes, j)
		}
		// Without this error, the job that was meant to fail would count as done.
		if len(b.outcomes) > 0 {
			err = errStrayOutcome
		}
	}()
	return handle(ctx, b)
}
