package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// followSignals returns a context that ends at the first signal to stop. The second closes a.abort,
// and the third ends the process. SIGHUP reloads a command that can reload, and stops any other.
//
// An application's image brings its own signals: see stopSignals and reloadSignals.
func (a *app) followSignals() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	abort, signals := make(chan struct{}), make(chan os.Signal, 4)
	a.abort = abort
	underNohup := signal.Ignored(syscall.SIGHUP)
	signal.Notify(signals, slices.Concat(stopSignals(), reloadSignals)...)
	go func() {
		for s := range signals {
			switch {
			case slices.Contains(reloadSignals, s) && (a.reloads.tell() || s != syscall.SIGHUP || underNohup || ctx.Err() != nil):
			case ctx.Err() == nil:
				stop()
			default:
				close(abort)
				signal.Stop(signals)
				return
			}
		}
	}()
	return ctx
}

// reloads are the functions to call at SIGHUP.
type reloads struct {
	mu  sync.Mutex
	all map[*func()]bool
}

// add has a function called at each SIGHUP, until remove is called.
func (r *reloads) add(reload func()) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.all == nil {
		r.all = map[*func()]bool{}
	}
	r.all[&reload] = true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.all, &reload)
	}
}

// tell calls the functions, and reports whether there are any.
func (r *reloads) tell() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for reload := range r.all {
		(*reload)()
	}
	return len(r.all) > 0
}
