package jobs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
)

// A Job is one run of a job, as its handler sees it.
type Job[T any] struct {
	// Ref has the name that the job is stored under, which may be a former name: see [Formerly].
	Ref
	Args    T
	Headers map[string]string
	// Original is the member of a sorted set from which a relay made the job. It is nil for other
	// jobs, and if the member and the payload are the same.
	Original []byte
	// Group is "" if the job has none.
	Group string
	// Tags are the job's tags, sorted.
	Tags []string
	// Due is when this run was due, and Start is when a worker took the job. Both are on Redis's
	// clock.
	Due, Start time.Time
	// FirstDue is Due as it was before any retry or snooze.
	FirstDue time.Time
	// Attempt counts from 1. If attempt MaxAttempts fails, the job is dead.
	Attempt, MaxAttempts int
	// LastError is the error of the last failed attempt, or "".
	LastError string
}

// IdempotencyKey returns 32 hex digits that another service can use to ignore repeated requests.
// They are the same for every attempt of a job. Two jobs share them only if they have the same
// queue, kind, key and FirstDue.
func (j *Job[T]) IdempotencyKey() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", j.Queue, j.Kind, j.Key, j.FirstDue.UnixMilli()))
	return hex.EncodeToString(digest[:16])
}

// A Handler runs a job whose arguments are not decoded.
//
// Returning nil makes the job done. An error or a panic fails the attempt, unless it is or wraps
// [Snooze], [Job.Again], [RetryAfter] or [Permanent]. The context ends at the timeout, on
// [Interrupt], when the worker has lost the job to another worker, or when the worker is stopping
// and can wait no longer.
type Handler = func(ctx context.Context, j *Job[[]byte]) error

// A Middleware wraps handlers.
type Middleware = func(next Handler) Handler

// A Registry holds handlers, middleware and event hooks. Fill it, then give it to a pool, which
// reports any mistake made in filling it. The zero value is ready to use. A Registry is not safe
// for concurrent use.
type Registry struct {
	tableBox //nolint:unused // reached through hidden.Open
}

type tableBox = hidden.Box[dispatch.Table[Job[[]byte], Event]] //nolint:unused // reached through hidden.Open

// Handle registers the kind's handler. See [Handler] for what it returns.
//
// If a job's payload cannot be decoded, by the [Codec] or as a T, the job is put off: it is
// scheduled again, with no attempt used, until a worker can decode it. A JSON object in which no
// member matches a field of T also counts as undecodable.
func (k Kind[T]) Handle(r *Registry, handle func(ctx context.Context, j *Job[T]) error) {
	hidden.Open(r).Add(k.route(handle), k.definitionError())
}

func (k Kind[T]) route(handle func(context.Context, *Job[T]) error) dispatch.Route[Job[[]byte]] {
	return dispatch.Route[Job[[]byte]]{
		Queue: k.queue, Kind: k.name, Pattern: k.isPattern, Policy: k.policy, Names: k.names,
		Handle: func(ctx context.Context, raw *Job[[]byte]) error {
			j := &Job[T]{
				Ref: raw.Ref, Original: raw.Original, Headers: raw.Headers, Group: raw.Group, Tags: raw.Tags,
				Due: raw.Due, FirstDue: raw.FirstDue, Start: raw.Start,
				Attempt: raw.Attempt, MaxAttempts: raw.MaxAttempts, LastError: raw.LastError,
			}
			if err := decode(raw.Args, &j.Args); err != nil {
				return &dispatch.Verdict{Action: dispatch.Undecodable, Err: err}
			}
			return handle(ctx, j)
		},
	}
}

// HandleMatch registers a handler for the kinds in one [Queue] that match pattern and have no
// handler of their own. In the pattern, * stands for any text. If several patterns match a kind,
// the first registered wins.
func (r *Registry) HandleMatch(pattern string, handle Handler, opts ...KindOption) {
	definePattern(pattern, opts).Handle(r, handle)
}

func definePattern(pattern string, opts []KindOption) Kind[[]byte] {
	k := newKind[[]byte](pattern, opts)
	k.isPattern = true
	if k.names != nil {
		k.err = record.Invalid("Formerly is for one kind, and not for a pattern: register the kind with its own Handle")
	}
	return k
}

// Use adds middleware around all handlers. The first middleware added is the outermost.
func (r *Registry) Use(middleware ...Middleware) {
	t := hidden.Open(r)
	t.Middleware = append(t.Middleware, middleware...)
}

// OnEvent adds a hook that is called with what happens to each job, once Redis has confirmed it.
// Hooks are called one event at a time, on a goroutine of their own; if they fall far behind, the
// pool stops taking jobs until they catch up.
func (r *Registry) OnEvent(hook func(Event)) {
	t := hidden.Open(r)
	t.Hooks = append(t.Hooks, hook)
}
