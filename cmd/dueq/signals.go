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
// Container images of applications use further signals: see stopSignals and reloadSignals.
func (a *app) followSignals() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	abort, signals := make(chan struct{}), make(chan os.Signal, 4)
	a.abort = abort
	underNohup := signal.Ignored(syscall.SIGHUP)
	signal.Notify(signals, slices.Concat(stopSignals(), reloadSignals)...)
	go func() {
		for s := range signals {
			switch {
			case slices.Contains(reloadSignals, s) && (a.reloads.call() || s != syscall.SIGHUP || underNohup || ctx.Err() != nil):
				// Only SIGHUP stops a command that cannot reload, and not under nohup or during a stop.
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

// add registers a function, until remove is called.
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

// call calls the functions, and reports whether there are any.
func (r *reloads) call() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for reload := range r.all {
		(*reload)()
	}
	return len(r.all) > 0
}
