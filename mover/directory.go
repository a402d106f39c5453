package mover

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

const (
	listQueuesEvery = 2 * time.Second
	// listQueuesGap keeps a burst of new queues from having the list read without pause.
	listQueuesGap = 20 * time.Millisecond
	// forgetAfter is how long a queue must stay unlisted and empty to be forgotten. That is far
	// longer than a client goes on using a queue without registering it again.
	forgetAfter = time.Minute
)

// A directory is the set of queues that a mover knows of. Followers keep a directory too. It
// registers again any queue in use that is missing from the list in Redis, so work goes on while
// that list is lost or out of reach. Only a queue that stays unlisted and empty is forgotten.
type directory struct {
	store   *store.Store
	stale   chan struct{} // a signal on it has the list read again now
	changed func()

	known    atomic.Pointer[[]string] // sorted
	unlisted map[string]time.Time     // when each queue was first missing from the list in Redis
}

// names returns the queues, sorted. The caller must not change them.
func (d *directory) names() []string {
	if names := d.known.Load(); names != nil {
		return *names
	}
	return nil
}

func (d *directory) run(ctx context.Context) {
	const taskName = "list the queues"
	defer d.store.Outages.Forget(taskName)
	for {
		d.store.Outages.Note(taskName, d.refresh(ctx))
		if !wait.Sleep(ctx, listQueuesGap, nil) || !wait.Sleep(ctx, listQueuesEvery, d.stale) {
			return
		}
	}
}

func (d *directory) refresh(ctx context.Context) error {
	listed, err := d.store.QueueNames(ctx)
	if err != nil {
		return err
	}
	unlisted := map[string]time.Time{}
	for _, name := range d.names() {
		if _, found := slices.BinarySearch(listed, name); !found {
			unlisted[name] = cmp.Or(d.unlisted[name], time.Now())
		}
	}
	d.setNames(listed, unlisted)

	var inUse []string
	for name, since := range unlisted {
		used, err := d.store.Queue(name).InUse(ctx)
		switch {
		case err != nil:
			return errors.Join(err, d.store.Register(ctx, inUse))
		case used:
			inUse = append(inUse, name)
		case time.Since(since) > forgetAfter:
			delete(unlisted, name)
		}
	}
	d.setNames(listed, unlisted)
	return d.store.Register(ctx, inUse)
}

// setNames makes the listed and the unlisted queues the known queues.
func (d *directory) setNames(listed []string, unlisted map[string]time.Time) {
	names := listed
	if len(unlisted) > 0 {
		names = slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(listed), maps.Keys(unlisted))))
	}
	d.unlisted = unlisted
	if !slices.Equal(names, d.names()) {
		d.known.Store(&names)
		d.changed()
	}
}
