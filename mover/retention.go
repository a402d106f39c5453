package mover

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// readRetentionEvery is how soon a mover follows a retention that another has set.
const readRetentionEvery = 10 * time.Second

// A retention keeps a mover's copy of the namespace's retention.
type retention struct {
	store *store.Store
	given store.Retention // by this mover's Config
	// inForce is nil until Redis has answered. Nothing is trimmed meanwhile.
	inForce atomic.Pointer[store.Retention]
}

// run stores what was given, once, and then follows what Redis has until ctx ends.
func (r *retention) run(ctx context.Context) {
	const taskName = "read the retention"
	defer r.store.Outages.Forget(taskName)
	unstored, known := r.given, store.Retention{}
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); {
		stored, err := r.store.Retention(ctx)
		pause = time.Second
		if r.store.Outages.Note(taskName, err); err != nil {
			continue
		}
		if stored == (store.Retention{}) { // Redis may have lost it
			unstored = unstored.Or(known)
		}
		known = unstored.Or(stored)
		r.inForce.Store(new(known.Or(store.DefaultRetention)))
		// A full Redis refuses this. The mover's other calls report any other failure.
		if r.store.SetRetention(ctx, unstored) == nil {
			unstored, pause = store.Retention{}, readRetentionEvery
		}
	}
}
