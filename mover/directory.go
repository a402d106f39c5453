package mover

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

const listQueuesEvery = 2 * time.Second

// A directory is the queues that a mover has heard of. It never forgets one, and
// followers keep it too, so work goes on while the list in Redis is lost or out
// of reach.
type directory struct {
	store *store.Store
	stale chan struct{}
	grown chan struct{}

	mu    sync.Mutex
	wakes map[string]chan struct{}
}

func newDirectory(s *store.Store) *directory {
	return &directory{store: s, stale: make(chan struct{}, 1), grown: make(chan struct{}, 1), wakes: map[string]chan struct{}{}}
}

// all returns each queue's name, and the channel that wakes its loop.
func (d *directory) all() map[string]chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.wakes)
}

// wake wakes a queue's loop, or all of them for "".
func (d *directory) wake(queue string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if wake, known := d.wakes[queue]; known {
		wait.Signal(wake)
		return
	}
	// An unknown name is not taken on trust: channels are shared by all databases.
	wait.Signal(d.stale)
	if queue == "" {
		for _, wake := range d.wakes {
			wait.Signal(wake)
		}
	}
}

func (d *directory) run(ctx context.Context) {
	const task = "list the queues"
	defer d.store.Outages.Forget(task)
	for {
		d.store.Outages.Note(task, d.refresh(ctx))
		if !wait.Sleep(ctx, listQueuesEvery, d.stale) {
			return
		}
	}
}

func (d *directory) refresh(ctx context.Context) error {
	names, err := d.store.QueueNames(ctx)
	if err != nil {
		return err
	}
	missing := d.all()
	d.mu.Lock()
	for _, name := range names {
		delete(missing, name)
		if d.wakes[name] == nil {
			d.wakes[name] = make(chan struct{}, 1)
			wait.Signal(d.grown)
		}
	}
	d.mu.Unlock()
	return d.store.Register(ctx, slices.Collect(maps.Keys(missing)))
}
