// Package run runs one job: it gives the handler its context and arguments, recovers from a panic
// or runtime.Goexit, and judges the outcome. It calls Redis only for a job's steps and gathered
// calls, and for a kind that has several names.
package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/steps"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

// A Route leads to a job's handler.
type Route = dispatch.Route[jobs.Job[[]byte]]

// An Env is what the runs of one queue share.
type Env struct {
	Queue string
	Steps *steps.Env
	Store *store.Store
	// OnPanic is called once for each panic, on the handler's goroutine.
	OnPanic func(jobs.Ref, *dispatch.PanicError)
}

// Ref returns the identity of one of the queue's jobs.
func (e *Env) Ref(id record.ID) jobs.Ref {
	return jobs.Ref{Queue: e.Queue, Kind: id.Kind, Key: id.Key}
}

// A Clock estimates Redis's time from one reading and the time elapsed since, whatever the host's
// clock is set to.
type Clock struct{ Redis, Host time.Time }

// Now returns Redis's time.
func (c Clock) Now() time.Time { return c.Redis.Add(time.Since(c.Host)) }

// A Run is one delivery of a job, from its claim to its outcome.
type Run struct {
	Job *store.Delivery
	// Ack and Err are the outcome. They are set when the run has ended.
	Ack store.Ack
	Err error

	env      *Env
	route    *Route // nil if no handler runs
	clock    Clock
	ctx      runContext
	stepsRun atomic.Pointer[steps.Run] // the run's steps; nil until first needed
	stopped  atomic.Bool               // cancelled because the pool stops
}

// New returns the run of a job that was claimed at the clock's reading.
func (e *Env) New(ctx context.Context, d *store.Delivery, route *Route, clock Clock) *Run {
	r := &Run{Job: d, env: e, route: route, clock: clock, ctx: runContext{parent: ctx}}
	r.ctx.run, r.ctx.deadline = r, clock.Host.Add(r.Timeout())
	return r
}

func (r *Run) steps() *steps.Run {
	if r.stepsRun.Load() == nil {
		r.stepsRun.CompareAndSwap(nil, &steps.Run{Env: r.env.Steps, Job: r.Job, Claimed: r.clock.Redis})
	}
	return r.stepsRun.Load()
}

// Release returns the run of a job that goes back to ready without having started.
func Release(d *store.Delivery, now time.Time) *Run {
	return &Run{Job: d, Ack: store.Ack{Of: d, Outcome: record.Released, End: now}}
}

// HasHandler reports whether the job was given to a handler.
func (r *Run) HasHandler() bool { return r.route != nil }

// Deadline returns when the handler's time is up.
func (r *Run) Deadline() time.Time { return r.ctx.deadline }

// Timeout returns how long the handler may run.
func (r *Run) Timeout() time.Duration { return cmp.Or(r.Job.Timeout, r.route.Policy.Timeout) }

// Claimed returns when the job was claimed, on Redis's clock.
func (r *Run) Claimed() time.Time { return r.clock.Redis }

// Execute calls the handler, judges its result, and then calls done. exited says that the handler
// called runtime.Goexit, so that Execute will not return.
func (r *Run) Execute(done func(exited bool)) {
	start, err, exited := r.clock.Now(), dispatch.ErrGoexit, true
	defer func() {
		if v := recover(); v != nil {
			err, exited = &dispatch.PanicError{Value: v, Stack: debug.Stack()}, false
		}
		if p, ok := errors.AsType[*dispatch.PanicError](err); ok && !p.Logged.Swap(true) {
			r.env.OnPanic(r.env.Ref(r.Job.ID), p)
		}
		r.ctx.release()
		r.judge(err, start)
		r.moveSuccessor()
		done(exited)
	}()
	err = r.handle(start)
	exited = false
}

// handle decodes the payload, calls the handler, and encodes a successor's payload. The codec is
// the user's code too, and may panic or hang.
func (r *Run) handle(start time.Time) (err error) {
	if err := r.checkOtherNames(); err != nil {
		return err
	}
	job := r.jobForHandler(start)
	job.Args, err = r.arguments(job.Args)
	if err == nil {
		job.Original, err = record.Recode(bytes.Clone(r.Job.Original), r.env.Store.Codec.Decode)
	}
	if err != nil {
		return &dispatch.Verdict{Action: dispatch.Undecodable, Err: err}
	}
	err = r.route.Handle(&r.ctx, job)
	v, ok := errors.AsType[*dispatch.Verdict](err)
	if !ok || v.Action != dispatch.Again {
		return err
	}
	if r.Job.Gather {
		return errGatherAgain
	}
	// The jobs of a batch can share v, so v must not be changed.
	again := &dispatch.Verdict{Action: dispatch.Again, Delay: v.Delay, At: v.At}
	if again.Payload, err = r.env.Store.Codec.Encode(v.Payload); err != nil {
		return fmt.Errorf("the successor: %w", err)
	}
	return again
}

var errGatherAgain = &dispatch.Verdict{Action: dispatch.Permanent, Err: record.Invalid(
	"a job that gathers cannot have a successor, since its key's next job is for the next calls: have it schedule one under another key")}

// arguments returns what the handler is to get, decoded: the job's gathered items, its checkpoint,
// or else its payload. After any error the job is put off.
func (r *Run) arguments(payload []byte) ([]byte, error) {
	switch {
	case r.Job.Gather:
		calls, err := r.env.Steps.Queue.TakeGathered(&r.ctx, r.Job)
		if err != nil {
			return nil, fmt.Errorf("read its gathered calls: %w", err)
		}
		if calls, err = record.RecodeCalls(calls, r.env.Store.Codec.Decode); err != nil {
			return nil, err
		}
		return record.JoinCalls(calls)
	case r.Job.HasSteps:
		checkpoint, found, err := r.steps().Load(&r.ctx)
		if err != nil {
			return nil, fmt.Errorf("read its steps: %w", err)
		} else if found {
			payload = checkpoint
		}
	}
	return r.env.Store.Codec.Decode(payload)
}

// jobForHandler returns the job as the handler sees it. It has copies of the payload and headers,
// since a retry stores the originals again.
func (r *Run) jobForHandler(start time.Time) *jobs.Job[[]byte] {
	d := r.Job
	return &jobs.Job[[]byte]{
		Ref: r.env.Ref(d.ID), Args: bytes.Clone(d.Payload), Headers: maps.Clone(d.Headers),
		Group: d.Group, Tags: slices.Clone(d.Tags), Due: d.Due, FirstDue: d.FirstDue(), Start: start,
		Attempt: d.Attempts + 1, MaxAttempts: r.maxAttempts(), LastError: d.Error,
	}
}

func (r *Run) maxAttempts() int { return cmp.Or(r.Job.MaxAttempts, r.route.Policy.MaxAttempts) }

// Interrupt ends the handler's context.
func (r *Run) Interrupt(cause error) { r.ctx.cancel(cause) }

// Stop is Interrupt for a pool that stops. If the handler then fails, its job goes back with no
// attempt used.
func (r *Run) Stop() {
	r.stopped.Store(true)
	r.ctx.cancel(dispatch.ErrStopped)
}

// isRunning reports whether this is a run of the given job whose handler has not returned.
func (r *Run) isRunning(queue string, id record.ID) bool {
	name := record.Name{Queue: queue, Kind: id.Kind}
	return id.Key == r.Job.Key && (name == r.name() || slices.Contains(r.names(), name)) && !r.ctx.released.Load()
}
