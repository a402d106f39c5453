package pool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime/debug"
	"sync/atomic"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/store"
)

// A run is a job that the pool holds.
type run struct {
	job   *store.Delivery
	route *route // nil if no handler runs
	clock clock

	ctx     runContext
	stopped atomic.Bool // cancelled because the pool stops
	// taken is set by whichever comes first: the worker, when the handler
	// returns, or the feeder, when it abandons it. That one writes ack and err.
	taken atomic.Bool
	ack   store.Ack
	err   error

	// Only the feeder uses these.
	finished, lost bool
	inDoubt        bool // an acknowledgement was sent and not answered
}

func newRun(ctx context.Context, d *store.Delivery, route *route, at clock) *run {
	return &run{job: d, route: route, clock: at, ctx: runContext{parent: ctx, deadline: at.host.Add(route.Policy.Timeout)}}
}

func (r *run) maxAttempts() int { return cmp.Or(r.job.MaxAttempts, r.route.Policy.MaxAttempts) }

// serve is a worker goroutine.
func (f *feeder) serve() {
	for r := range f.work {
		if !f.execute(r) {
			return // another worker has its place
		}
	}
	f.workers.Done()
}

// execute calls the handler, and reports whether it returned before it was abandoned.
func (f *feeder) execute(r *run) (inTime bool) {
	start, err, exited := r.clock.now(), dispatch.ErrGoexit, true
	defer func() {
		if v := recover(); v != nil {
			err, exited = &dispatch.PanicError{Value: v, Stack: debug.Stack()}, false
		}
		if p, ok := errors.AsType[*dispatch.PanicError](err); ok && !p.Logged.Swap(true) {
			f.jobLog(f.ref(r.job.ID)).WithField("stack", string(p.Stack)).Errorf("the handler panicked: %v", p.Value)
		}
		r.ctx.release()
		if inTime = r.taken.CompareAndSwap(false, true); !inTime {
			f.returned(r)
			return
		}
		r.judge(err, start, f.store.Limits)
		f.done <- r
		if exited {
			go f.serve()
		}
	}()
	// The handler gets copies, since a retry stores the originals again.
	d := r.job
	err = r.route.Handle(&r.ctx, &rawJob{
		Ref: f.ref(d.ID), Args: bytes.Clone(d.Payload), Headers: maps.Clone(d.Headers), Due: d.Due, FirstDue: d.FirstDue(), Start: start,
		Attempt: d.Attempts + 1, MaxAttempts: r.maxAttempts(), LastError: d.Error,
	})
	exited = false
	return true
}
