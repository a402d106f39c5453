package store

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// A caller in another process can name its call with an idempotency key, so that any server
// recognizes a repeat. Redis keeps a stamp under that name. The store's own repeats are safe
// because they reuse the stamps of new jobs and the ids of calls, and a named call derives both
// from its stamp. So the repeat finds what an earlier attempt has done, even if that attempt's
// server died before it could answer.

// keepNamedCall is how long Redis recognizes a repeat of a named call.
const keepNamedCall = 5 * time.Minute

var nameCallScript = load[nameCallArgs, nameCallReply]("name_call")

type nameCallArgs struct{ Name, Stamp, Request, Queue string }

// nameCallReply has the arguments of the first attempt.
type nameCallReply struct {
	Stamp, Request, Queue string
	Repeats               int // how many attempts came before this one
}

type namedCall struct {
	stamp   string
	repeats int
	// These count what this attempt has derived.
	stamps, keys, calls atomic.Int64
}

type namedCallKey struct{}

func namedCallOf(ctx context.Context) *namedCall {
	c, _ := ctx.Value(namedCallKey{}).(*namedCall)
	return c
}

// NameCall returns the context for one attempt at a named call. request is a digest of what the
// call asks for. queue is where the call is to act. NameCall also returns the queue that the first
// attempt gave.
func (q *Queue) NameCall(ctx context.Context, name, request, queue string) (_ context.Context, firstQueue string, err error) {
	first, err := retry(ctx, q, nameCallScript, &nameCallArgs{Name: digest(name), Stamp: record.NewStamp(), Request: request, Queue: queue})
	if err != nil {
		return ctx, "", notSentError{err}
	} else if first.Request != request {
		return ctx, "", record.Invalid("the idempotency key was used for another request: give each call a new one, and each repeat the same request")
	}
	return context.WithValue(ctx, namedCallKey{}, &namedCall{stamp: first.Stamp, repeats: first.Repeats}), first.Queue, nil
}

// NewKey returns a key for a job that has none. Each attempt at a named call gets the same keys.
func NewKey(ctx context.Context) string {
	if c := namedCallOf(ctx); c != nil {
		return digest(c.stamp, "key", strconv.FormatInt(c.keys.Add(1), 10))[:20]
	}
	return record.NewKey()
}

// newEntry returns the entry of the call's next job.
func (c *namedCall) newEntry(j Job, limits record.Limits) entry {
	// An attempt may repeat its own script a few times, and no two may have the same ticket.
	const ticketsPerAttempt = 7
	e := newEntryAt(j, limits, record.StampLater(c.stamp, c.stamps.Add(1)-1))
	for range c.repeats * ticketsPerAttempt {
		e.ticket = record.Repeated(e.ticket)
	}
	e.wasSent = c.repeats > 0
	return e
}
