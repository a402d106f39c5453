// Package dispatch is what package jobs and package pool share: the table that
// routes a job to its handler, and the outcomes that handlers return.
package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/wait"
)

// A Policy says how a kind's jobs are run. Zero fields are unset.
type Policy struct {
	Timeout                time.Duration
	MaxAttempts            int
	MinBackoff, MaxBackoff time.Duration
	KeepResult             time.Duration
}

// Default is the policy of a kind and pool that set nothing.
var Default = Policy{Timeout: 30 * time.Minute, MaxAttempts: 25, MinBackoff: time.Second, MaxBackoff: 6 * time.Hour}

// Or fills p's unset fields from other.
func (p Policy) Or(other Policy) Policy {
	return Policy{
		Timeout: cmp.Or(p.Timeout, other.Timeout), MaxAttempts: cmp.Or(p.MaxAttempts, other.MaxAttempts),
		MinBackoff: cmp.Or(p.MinBackoff, other.MinBackoff), MaxBackoff: cmp.Or(p.MaxBackoff, other.MaxBackoff),
		KeepResult: cmp.Or(p.KeepResult, other.KeepResult),
	}
}

// Backoff returns the delay after the given failed attempt, counted from 1.
func (p Policy) Backoff(attempt int) time.Duration {
	return Jitter(wait.Doubling(p.MinBackoff, p.MaxBackoff, attempt))
}

// Jitter takes up to a fifth off d, so that jobs which failed together do not return together.
func Jitter(d time.Duration) time.Duration { return d - rand.N(d/5+1) }

// A Route leads a kind, or the kinds that match a pattern, to a handler of J.
type Route[J any] struct {
	Queue, Kind string
	Pattern     bool
	Policy      Policy
	Handle      func(context.Context, *J) error
	// BatchSize and BatchWait are the Size and Wait of the Batcher that Handle joins. They are zero
	// if Handle takes single jobs.
	BatchSize int
	BatchWait time.Duration
	// Names are all the names of a kind that was renamed or moved, the present name first. Each
	// name has a route.
	Names []record.Name
}

// IsBatch reports whether the route's handler takes batches.
func (r Route[J]) IsBatch() bool { return r.BatchSize > 0 }

// A Table is the content of a registry: routes for jobs J, and hooks for events E.
type Table[J, E any] struct {
	Routes     []Route[J]
	Middleware []func(func(context.Context, *J) error) func(context.Context, *J) error
	Hooks      []func(E)
	Renamed    [][]record.Name // the Names of the routes that have any
	Err        error           // the first mistake in registering

	// The fields below index Routes, so that the work for one queue does not grow with the number
	// of other queues.
	added       map[routeName]bool
	byQueue     map[string][]Route[J]
	fallbacks   []Route[J] // each kind's first route, which every queue may use; no patterns
	hasFallback map[string]bool
}

type routeName struct {
	queue, kind string
	pattern     bool
}

// Add adds a route under each of its kind's names. If err is not nil or a name already has a route,
// it records the mistake in t.Err instead.
func (t *Table[J, E]) Add(r Route[J], err error) {
	t.add(r, err)
	if len(r.Names) == 0 {
		return
	}
	t.Renamed = append(t.Renamed, r.Names)
	for _, former := range r.Names[1:] {
		r.Queue, r.Kind = former.Queue, former.Kind
		t.add(r, err)
	}
}

// QueuesToServe returns a pool's queues, sorted: the given queues, and the queues that their kinds
// have moved out of. If no queues are given, it returns the queues of all routes.
func (t *Table[J, E]) QueuesToServe(queues []string) []string {
	if len(queues) == 0 {
		return slices.Sorted(maps.Keys(t.byQueue))
	}
	all := slices.Clone(queues)
	for _, names := range t.Renamed {
		if slices.Contains(queues, names[0].Queue) {
			for _, name := range names {
				all = append(all, name.Queue)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func (t *Table[J, E]) add(r Route[J], err error) {
	name := routeName{r.Queue, r.Kind, r.Pattern}
	if err == nil && t.added[name] {
		err = fmt.Errorf("the kind %q has two handlers in the queue %q: remove one (a handler also serves the names given to Formerly)", r.Kind, r.Queue)
	}
	if err != nil {
		t.Err = cmp.Or(t.Err, err)
		return
	}
	if t.added == nil {
		t.added, t.byQueue, t.hasFallback = map[routeName]bool{}, map[string][]Route[J]{}, map[string]bool{}
	}
	t.Routes = append(t.Routes, r)
	t.added[name] = true
	t.byQueue[r.Queue] = append(t.byQueue[r.Queue], r)
	if !r.Pattern && !t.hasFallback[r.Kind] {
		t.hasFallback[r.Kind] = true
		t.fallbacks = append(t.fallbacks, r)
	}
}

// RoutesFor returns a queue's own routes. For a queue that has none, it returns the fallbacks,
// which come from other queues. The caller must not change the result.
func (t *Table[J, E]) RoutesFor(queue string) []Route[J] {
	if own := t.byQueue[queue]; len(own) > 0 {
		return own
	}
	return t.fallbacks
}

// A Router finds the handlers of one queue.
type Router[J any] struct {
	exact    map[string]*Route[J]
	patterns []*Route[J]
}

// Router returns the routes for a queue, wrapped in the middleware. The routes of other queues come
// after the queue's own, so that a kind can be drained from a queue it has moved out of.
func (t *Table[J, E]) Router(queue string, defaults Policy) *Router[J] {
	router := &Router[J]{exact: map[string]*Route[J]{}}
	for _, r := range slices.Concat(t.byQueue[queue], t.fallbacks) {
		if !r.Pattern && router.exact[r.Kind] != nil {
			continue
		}
		r.Policy = r.Policy.Or(defaults).Or(Default)
		for _, wrap := range slices.Backward(t.Middleware) {
			r.Handle = wrap(r.Handle)
		}
		if r.Pattern {
			router.patterns = append(router.patterns, &r)
		} else {
			router.exact[r.Kind] = &r
		}
	}
	return router
}

// Find returns the route for a kind, or nil.
func (r *Router[J]) Find(kind string) *Route[J] {
	if route := r.exact[kind]; route != nil {
		return route
	}
	for _, route := range r.patterns {
		if Match(route.Kind, kind) {
			return route
		}
	}
	return nil
}

// Kinds returns the kinds and patterns that r has a route for, sorted.
func (r *Router[J]) Kinds() []string {
	kinds := slices.Collect(maps.Keys(r.exact))
	for _, route := range r.patterns {
		kinds = append(kinds, route.Kind)
	}
	slices.Sort(kinds)
	return kinds
}

// Match reports whether kind matches a pattern in which * stands for any text.
// No other character is special, since kinds contain slashes and backslashes.
func Match(pattern, kind string) bool {
	start, pattern, wild := strings.Cut(pattern, "*")
	kind, ok := strings.CutPrefix(kind, start)
	if !ok || !wild {
		return ok && kind == ""
	}
	for {
		var part string
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(kind, part)
		}
		_, kind, ok = strings.Cut(kind, part)
		if !ok {
			return false
		}
	}
}
