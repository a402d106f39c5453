package jobs

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/dueq-go/dueq/internal/record"
)

// Formerly gives the queue and the name that a kind had before it was renamed or moved. Use one
// Formerly for each former pair of queue and name.
//
// The kind's handler also runs the jobs that are stored under a former name. Getting, cancelling,
// rescheduling and signalling find a key's job under any of the names, and scheduling treats that
// job as the key's existing job. The names are stored in Redis, so the same is true for the dueq
// command, the HTTP API, an outbox, and processes that still have the old definition.
//
// A job keeps the name that it was stored under, so its [Job.IdempotencyKey] does not change. Its
// successor takes the present name. [Client.Diagnose] says when no job is left under a former name.
func Formerly(queue, name string) KindOption {
	if queue == "" || name == "" {
		return KindOption{err: record.Invalid("Formerly(%q, %q) lacks the queue or the name: give both, such as the queue %q", queue, name, DefaultQueue)}
	}
	return KindOption{former: record.Name{Queue: queue, Kind: name}}
}

// renamedKinds has the names of each renamed kind that this process defines, by its present name. A
// [Ref] does not say which definition it came from, so a client looks up the kind here before it
// uses a Ref. Any client can thus be the first to tell Redis of a rename, and processes can be
// deployed in any order.
var renamedKinds struct {
	any    atomic.Bool
	byName sync.Map
}

func noteRenamed(names []record.Name) {
	renamedKinds.byName.Store(names[0], names)
	renamedKinds.any.Store(true)
}

// namesOf returns all the names of a job's kind, or nil if this process knows of only one name.
func namesOf(job Ref) []record.Name {
	if !renamedKinds.any.Load() {
		return nil
	}
	found, _ := renamedKinds.byName.Load(record.Name{Queue: cmp.Or(job.Queue, DefaultQueue), Kind: job.Kind})
	names, _ := found.([]record.Name)
	return names
}

// storeNames makes sure that Redis has the names of a job's kind, if it has several.
func (c *Client) storeNames(ctx context.Context, job Ref) error {
	if names := namesOf(job); names != nil {
		return c.store.Declare(ctx, names)
	}
	return nil
}
