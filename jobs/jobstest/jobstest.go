// Package jobstest tests an application's jobs in milliseconds, with no server.
//
// A [Kit] has a real client on an embedded Redis whose clock stands still. Jobs
// go through the real scripts, and the real pool runs their handlers, but only
// inside [Kit.Advance] and [Kit.Drain]:
//
//	var r jobs.Registry
//	kit := jobstest.New(t, &r, jobstest.Config{})
//	shop := NewShop(kit.Client, &r)
//
//	shop.PlaceOrder(ctx, "1042")
//	kit.Advance(10 * time.Minute) // runs the handler that closes it
//
// Only Redis's clock is moved. Code that schedules at an instant, rather than
// after a delay, should take the time from [Kit.Now]. Handlers' timeouts and
// batches' waits run in real time.
package jobstest

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// Config is a kit's settings. The zero Config suits most tests.
type Config struct {
	// Start is where the clock begins. Default: the current time.
	Start time.Time
	// Client is the settings of Kit.Client. By default it logs warnings to the test.
	Client jobs.Config
	// Pool is the settings of the pool, such as its attempts and backoff. By default
	// it runs one job at a time, in order, unless the queue has a batch handler.
	// The kit does a mover's work itself, so WithMover is ignored.
	Pool pool.Config
}

// A Kit is one test's Redis, clock, mover and pool. Its methods end the test if they fail, so call
// them on the test's goroutine. Only [Kit.Now] can be called from any goroutine.
type Kit struct {
	// Client is for the code under test.
	Client *jobs.Client

	t        testing.TB
	server   *embedded.Server
	registry *jobs.Registry
	pool     pool.Config
	now      atomic.Int64 // Unix ms
}

// New returns a kit that runs the handlers of r, which can be filled afterwards, or be nil for a
// test that only schedules. The kit is closed when the test ends.
func New(t testing.TB, r *jobs.Registry, cfg Config) *Kit {
	t.Helper()
	if r == nil {
		r = &jobs.Registry{}
	}
	if cfg.Start.IsZero() {
		cfg.Start = time.Now()
	}
	if cfg.Client.Logger == nil && cfg.Client.Slog == nil {
		log := logrus.New()
		log.SetOutput(t.Output())
		log.SetLevel(logrus.WarnLevel)
		cfg.Client.Logger = log
	}
	cfg.Pool.WithMover = false

	k := &Kit{t: t, registry: r, pool: cfg.Pool}
	var err error
	k.server, err = embedded.Start()
	k.must(err)
	t.Cleanup(k.server.Close)
	k.Client, err = jobs.Open(t.Context(), k.server.URL(), cfg.Client)
	k.must(err)
	t.Cleanup(func() { _ = k.Client.Close() })
	k.setClock(cfg.Start)
	return k
}

// Now returns the time on the kit's clock, a whole millisecond.
func (k *Kit) Now() time.Time { return time.UnixMilli(k.now.Load()) }

func (k *Kit) setClock(t time.Time) {
	if before := k.now.Swap(t.UnixMilli()); before != 0 {
		k.server.Age(k.Now().Sub(time.UnixMilli(before)))
	}
	k.server.SetTime(k.Now())
}

// Scheduled returns the jobs of all queues that wait for their time, the earliest first.
func (k *Kit) Scheduled() []jobs.Info {
	k.t.Helper()
	return k.Jobs(jobs.Scheduled)
}

// Jobs returns the jobs of all queues that are in the given state, sorted by due time. The state ""
// means any state. A job that was scheduled for now is ready, not scheduled.
func (k *Kit) Jobs(state jobs.State) []jobs.Info {
	k.t.Helper()
	var all []jobs.Info
	queues, err := hidden.Open(k.Client).Store.WholeNames(k.t.Context())
	k.must(err)
	for _, queue := range queues {
		for j, err := range k.Client.All(k.t.Context(), jobs.Filter{Queue: queue, State: state}) {
			k.must(err)
			all = append(all, j)
		}
	}
	slices.SortStableFunc(all, func(a, b jobs.Info) int { return a.Due.Compare(b.Due) })
	return all
}

func (k *Kit) queues() []*store.Queue {
	k.t.Helper()
	s := hidden.Open(k.Client).Store
	names, err := s.QueueNames(k.t.Context())
	k.must(err)
	queues := make([]*store.Queue, len(names))
	for i, name := range names {
		queues[i] = s.Queue(name)
	}
	return queues
}

func (k *Kit) must(err error) {
	if err != nil {
		k.t.Helper()
		k.t.Fatalf("jobstest: %v", err)
	}
}
