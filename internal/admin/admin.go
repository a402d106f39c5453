// Package admin has the calls that only operators make, through the command, the HTTP API, the
// dashboard and the metrics. Its results carry their JSON tags, as those of package view do.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

// An Admin makes an operator's calls with a client. It is cheap to make, and safe for concurrent
// use.
type Admin struct {
	client *jobs.Client
	store  *store.Store
}

// New returns an Admin for c's namespace.
func New(c *jobs.Client) Admin { return Admin{client: c, store: hidden.Open(c).Store} }

// queue returns the named queue, or the default queue for "". The error is for an invalid name.
func (a Admin) queue(name string) (store.Whole, error) {
	name = cmp.Or(name, jobs.DefaultQueue)
	return a.store.Whole(name), a.store.Limits.CheckQueue(name)
}

// changeError wraps the error of a failed change, to say whether the change may have been made.
func changeError(err error) error {
	if err == nil {
		return nil
	}
	return store.ChangeError(err)
}

// Seconds is a duration as JSON has it.
type Seconds float64

// Duration returns s as a duration.
func (s Seconds) Duration() time.Duration {
	return time.Duration(math.Round(float64(s) * float64(time.Second)))
}

// Diagnose makes every check of the doctor.
func (a Admin) Diagnose(ctx context.Context) ([]doctor.Finding, error) {
	return doctor.Diagnose(ctx, a.store, jobs.DefaultQueue)
}

// Advise logs what is wrong with the server's settings, as pools and movers do when they start.
func (a Admin) Advise(ctx context.Context) { doctor.Advise(ctx, a.store) }

// DeleteNamespace deletes the queues with all their jobs, settings and history. Stop the
// namespace's pools and movers first. A namespace that only begins like this one, such as "shop:eu"
// beside "shop", is left alone. After an error it can be called again.
func (a Admin) DeleteNamespace(ctx context.Context) error { return a.store.Drop(ctx) }

// FindJob is [jobs.Client.Find] for one queue, kind and key.
func (a Admin) FindJob(ctx context.Context, job jobs.Ref) (jobs.Findings, error) {
	return hidden.Open(a.client).FindJob(ctx, job)
}

// HasLogin reports whether the client authenticates to Redis, by a password or a certificate.
func (a Admin) HasLogin() bool { return a.store.Conn().HasLogin() }

// KeepUnansweredIn makes the client record in dir each schedule whose outcome is unknown, so that
// another process can recognize a repeat of that schedule. Call it before any other method.
func (a Admin) KeepUnansweredIn(dir string) { a.store.KeepUnansweredIn(dir) }

// QueueOf returns the queue that has a job of this kind and key, or the default queue if no queue
// has such a job. It returns an error if several queues do.
func (a Admin) QueueOf(ctx context.Context, kind, key string) (string, error) {
	found, err := a.store.WhereAre(ctx, []store.Wanted{{ID: record.ID{Kind: kind, Key: key}}}, jobs.DefaultQueue)
	queue, ambiguous := found[0].Queue()
	return cmp.Or(record.WholeName(queue), jobs.DefaultQueue), cmp.Or(ambiguous, err)
}

// NameCall returns the context for one attempt at a change whose idempotency key is name. Attempts
// with the same name and the same inQueue take effect once. request is a digest of the request, and
// queue is the queue that this attempt would change. firstQueue is the queue of the first attempt.
func (a Admin) NameCall(ctx context.Context, inQueue, name, request, queue string) (_ context.Context, firstQueue string, err error) {
	q, err := a.queue(inQueue)
	if err == nil {
		ctx, firstQueue, err = q.For(name).NameCall(ctx, name, request, queue)
	}
	return ctx, firstQueue, changeError(err)
}

// CheckQueueExists returns an error that matches ErrNoSuchQueue if a queue has had no job, worker or
// setting.
func (a Admin) CheckQueueExists(ctx context.Context, name string) error {
	q, err := a.queue(name)
	if err != nil {
		return err
	}
	if names, err := a.store.WholeNames(ctx); err != nil || slices.Contains(names, q.Name) {
		return store.NotSent(err)
	}
	if inUse, err := q.First().InUse(ctx); inUse || err != nil {
		return store.NotSent(err)
	}
	return fmt.Errorf("%w %q: check its spelling", ErrNoSuchQueue, q.Name)
}

// ErrNoSuchQueue is the error for a queue that has had no job, worker or setting.
var ErrNoSuchQueue = errors.New("there is no queue")

// CheckRequest returns the error with which Schedule would refuse a request, or nil. It does not
// call Redis.
func (a Admin) CheckRequest(r jobs.Request) error { return hidden.Open(a.client).CheckRequest(r) }

// CheckJob returns the error with which Restore would refuse a job, or nil. It does not call Redis.
func (a Admin) CheckJob(job jobs.Info) error { return hidden.Open(a.client).CheckJob(job) }

// Count returns how many jobs f selects. If whole is false there may be more.
func (a Admin) Count(ctx context.Context, f jobs.Filter) (n int, whole bool, err error) {
	selected, err := hidden.Open(a.client).Select(f)
	if err != nil {
		return 0, false, err
	}
	return selected.Count(ctx)
}

// ChangeSome does part of the work of [jobs.Client.CancelAll] or [jobs.Client.RetryAll], for
// callers that must answer soon.
func (a Admin) ChangeSome(ctx context.Context, f jobs.Filter, change selection.Change) (done selection.Progress, err error) {
	selected, err := hidden.Open(a.client).Select(f)
	if err == nil {
		done, err = selected.Change(ctx, change)
	}
	return done, changeError(err)
}

// Errors groups a queue's dead and retrying jobs by kind and cause. See [selection.Errors].
func (a Admin) Errors(ctx context.Context, queue string, limit int) (selection.ErrorList, error) {
	q, err := a.queue(queue)
	if err != nil {
		return selection.ErrorList{}, err
	}
	return selection.Errors(ctx, q, limit)
}

// Unprotected reports for each primary, by address, whether the primary should have replicas but no
// replica confirms its changes. After an error, the primaries not yet asked are missing.
func (a Admin) Unprotected(ctx context.Context) (map[string]bool, error) {
	servers := map[string]bool{}
	err := a.store.Conn().EachPrimary(ctx, func(addr string, c *conn.Conn) error {
		unprotected, err := c.IsUnprotected()
		if err == nil {
			servers[addr] = unprotected
		}
		return err
	})
	return servers, err
}

// WithActor returns a context whose changes are recorded under a name: in a job's history, or in the
// namespace's activity.
func WithActor(ctx context.Context, actor string) context.Context { return store.WithActor(ctx, actor) }

// An Activity records who changed many jobs at once, a pause, a limit or a recurring job.
type Activity = store.Activity

// KeepActivity is how many entries of activity a namespace keeps.
const KeepActivity = store.KeepActivity

// Activity returns the latest changes that tokens and commands have made, the newest first.
func (a Admin) Activity(ctx context.Context, limit int) ([]Activity, error) {
	if limit < 1 || limit > KeepActivity {
		return nil, record.Invalid("the limit is %d: give 1 to %d", limit, KeepActivity)
	}
	entries, err := a.store.Activity(ctx, limit)
	if err != nil {
		return nil, fmt.Errorf("read the activity: %w", err)
	}
	return entries, nil
}
