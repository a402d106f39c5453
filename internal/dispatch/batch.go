package dispatch

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
)

// A Batcher gathers jobs of type J into batches. Each job is added by a worker goroutine that then
// waits for the job's outcome. So middleware, timeouts and acknowledgements see single jobs.
type Batcher[J any] struct {
	Size int
	Wait time.Duration
	// Run handles a batch. A job that it leaves out of outcomes gets the error that Run returns, or
	// Run's panic.
	Run func(ctx context.Context, jobs []*J, outcomes map[*J]error) error

	mu      sync.Mutex
	forming map[source]*batch[J]
}

// A source is one queue of one pool. All jobs of a batch have the same source, so that they stop
// together.
type source struct {
	queue    string
	stopping <-chan struct{}
}

type batch[J any] struct {
	jobs     []*J
	contexts []context.Context // one for each job
	timer    *time.Timer
	done     chan struct{} // closed once the fields below are set
	outcomes map[*J]error
	err      error
	timedOut bool
}

// Join adds j to the batch that is forming for queue, and returns j's outcome.
//
// If ctx ends before the batch starts, j leaves the batch. Once the batch has started, Join waits
// for the handler even if ctx ends, since j is still being worked on.
func (g *Batcher[J]) Join(ctx context.Context, queue string, j *J) error {
	stopping := Stopping(ctx)
	from := source{queue, stopping}
	b := g.add(ctx, from, j)
	select {
	case <-b.done:
	case <-stopping:
		g.flush(from, b)
	case <-ctx.Done():
		if g.remove(from, b, j) {
			return ctx.Err()
		}
	}
	<-b.done
	err, hasOwn := b.outcomes[j]
	if !hasOwn {
		err = b.err
	}
	if err == nil || !b.timedOut {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		// The pool recognizes a timeout by the job's context, whose timer may fire just after the
		// batch's timer.
		<-ctx.Done()
		return err
	}
	return fmt.Errorf("its batch timed out: %w", err)
}

func (g *Batcher[J]) add(ctx context.Context, from source, j *J) *batch[J] {
	g.mu.Lock()
	defer g.mu.Unlock()
	b := g.forming[from]
	if b == nil {
		if g.forming == nil {
			g.forming = map[source]*batch[J]{}
		}
		b = &batch[J]{done: make(chan struct{}), outcomes: map[*J]error{}}
		b.timer = time.AfterFunc(g.Wait, func() { g.flush(from, b) })
		g.forming[from] = b
	}
	b.jobs, b.contexts = append(b.jobs, j), append(b.contexts, ctx)
	if len(b.jobs) == g.Size {
		g.start(from, b)
	}
	return b
}

// remove takes j out of b, unless b has started.
func (g *Batcher[J]) remove(from source, b *batch[J], j *J) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.forming[from] != b {
		return false
	}
	i := slices.Index(b.jobs, j)
	b.jobs, b.contexts = slices.Delete(b.jobs, i, i+1), slices.Delete(b.contexts, i, i+1)
	if len(b.jobs) == 0 {
		g.start(from, b)
	}
	return true
}

// flush starts b, unless it has started.
func (g *Batcher[J]) flush(from source, b *batch[J]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.forming[from] == b {
		g.start(from, b)
	}
}

// start closes b to new jobs, and runs the jobs that it has.
func (g *Batcher[J]) start(from source, b *batch[J]) {
	delete(g.forming, from)
	b.timer.Stop()
	if len(b.jobs) > 0 {
		go g.run(b)
	}
}

func (g *Batcher[J]) run(b *batch[J]) {
	defer close(b.done)
	ctx, release := batchContext(b.contexts)
	defer release()
	defer func() {
		if v := recover(); v != nil {
			b.err = &PanicError{Value: v, Stack: debug.Stack()}
		}
	}()
	b.err = ErrGoexit
	b.err = g.Run(ctx, b.jobs, b.outcomes)
	b.timedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// batchContext returns the context for a batch, given the contexts of its jobs. It has the values
// of the first job's context. It ends at the earliest of the jobs' deadlines, which is when the
// pool starts to give up on that job. It is cancelled only when all the jobs' contexts are: one
// job's interrupt must not fail the others.
func batchContext(contexts []context.Context) (_ context.Context, release func()) {
	ctx := context.WithValue(context.WithoutCancel(contexts[0]), StepsKey{}, nil)
	ctx = context.WithValue(ctx, OwnJobKey{}, OwnJob(func(queue string, id record.ID) bool {
		return slices.ContainsFunc(contexts, func(c context.Context) bool { return IsOwnJob(c, queue, id) })
	}))
	ctx, cancel := context.WithCancelCause(ctx)
	var (
		deadline time.Time
		ended    atomic.Int64
		stops    = make([]func() bool, len(contexts))
	)
	for i, c := range contexts {
		if d, ok := c.Deadline(); ok {
			deadline = wait.Earliest(deadline, d)
		}
		stops[i] = context.AfterFunc(c, func() {
			// A timeout is left to the deadline, so that the error is DeadlineExceeded.
			if !errors.Is(c.Err(), context.DeadlineExceeded) && ended.Add(1) == int64(len(contexts)) {
				cancel(context.Cause(c))
			}
		})
	}
	stopTimer := func() {}
	if !deadline.IsZero() {
		ctx, stopTimer = context.WithDeadline(ctx, deadline)
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		stopTimer()
		cancel(nil)
	}
}
