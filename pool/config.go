package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/mover"
)

// Config is a pool's settings. The zero Config is right for production.
type Config struct {
	// Concurrency is how many jobs of each queue run at once, at most 100,000.
	// Default 10, or two full batches for each of the queue's batch handlers if that is more.
	Concurrency int
	// QueueConcurrency overrides Concurrency for the queues it names.
	QueueConcurrency map[string]int
	// Total, if set, is how many jobs run at once over all the pool's queues, at most 100,000.
	// One queue may use the whole total, unless Concurrency or QueueConcurrency gives it less.
	Total int
	// Weights say how busy queues share Total. Each queue gets worker time in proportion to its
	// weight, which is from 1 to 1,000,000 and by default 1. Time that a queue does not use goes to
	// the other queues.
	Weights map[string]int
	// Queues are the queues to work on. Default: the queues of the registry's kinds. A kind's
	// handler runs that kind's jobs from any of these queues. If a kind has moved to one of these
	// queues, the pool also works on its former queues: see [jobs.Formerly].
	Queues []string

	// Lease is how long the pool keeps its jobs without being heard from. If the pool dies, its
	// jobs are recovered after this time. The lease does not limit how long a handler runs. Default
	// 10 s, at least 200 ms.
	Lease time.Duration
	// DrainTimeout is how long a stopping pool waits for its handlers. It then cancels their
	// contexts and puts their jobs back, with no attempt used. A handler that still does not return
	// keeps its job for as long as the process lives. Default 25 s.
	DrainTimeout time.Duration
	// Abort, when closed, stops the pool without waiting out DrainTimeout.
	Abort <-chan struct{}

	// Ready, if set, says whether the handlers can run. While it returns an error the pool claims
	// no job, and the doctor, the dashboard and the readiness check say so. It is called very
	// often, so it should only read a variable, and must be safe for concurrent use.
	Ready func() error

	// Timeout, MaxAttempts, MinBackoff and MaxBackoff are the defaults for kinds that do not set
	// their own. Default 30 minutes, 25, 1 second and 6 hours.
	Timeout                time.Duration
	MaxAttempts            int
	MinBackoff, MaxBackoff time.Duration

	// WithMover runs a mover beside the pool, so that no other process is needed.
	// Every replica may set it.
	WithMover bool
	// Mover is the settings of the mover that WithMover runs. The registry's hooks receive the
	// mover's events too.
	Mover mover.Config
}

const (
	maxConcurrency = 100_000
	maxWeight      = 1_000_000
	minLease       = 200 * time.Millisecond
)

// complete fills in the defaults and checks the result.
func (cfg *Config) complete(t *table, limits record.Limits) error {
	if t.Err != nil {
		return record.Invalid("%v", t.Err)
	}
	if len(t.Routes) == 0 {
		return record.Invalid("there are no handlers: register one with a kind's Handle, or give `dueq worker` one of --exec, --webhook and --push-list")
	}
	for _, r := range t.Routes {
		if err := limits.CheckName("kind", r.Kind); err != nil {
			return err
		}
	}
	for _, names := range t.Renamed {
		if err := limits.CheckNames(names); err != nil {
			return err
		}
	}
	cfg.Lease = cmp.Or(cfg.Lease, 10*time.Second)
	cfg.DrainTimeout = cmp.Or(cfg.DrainTimeout, 25*time.Second)
	switch {
	case cfg.Lease < minLease:
		return record.Invalid("the lease is %s: give %s or more", cfg.Lease, minLease)
	case min(cfg.DrainTimeout, cfg.Timeout, cfg.MinBackoff, cfg.MaxBackoff) < 0:
		return record.Invalid("a timeout or backoff is negative: give a positive one, or 0 for the default")
	case cfg.Total < 0 || cfg.Total > maxConcurrency:
		return record.Invalid("the total is %d: give 1 to %d, or 0 for none", cfg.Total, maxConcurrency)
	case cfg.Total == 0 && len(cfg.Weights) > 0:
		return record.Invalid("there are weights, but no total for the queues to share: give one")
	case cfg.MaxAttempts < 0 || cfg.MaxAttempts > record.MaxAttempts:
		return record.Invalid("the number of attempts is %d: give 1 to %d", cfg.MaxAttempts, record.MaxAttempts)
	}
	return cfg.completeQueues(t, limits)
}

func (cfg *Config) completeQueues(t *table, limits record.Limits) error {
	cfg.Queues = t.QueuesToServe(cfg.Queues)
	for _, name := range cfg.Queues {
		if err := limits.CheckQueue(name); err != nil {
			return err
		}
		if n := cfg.concurrency(t, name); n < 1 || n > maxConcurrency {
			return record.Invalid("the concurrency of the queue %q is %d: give 1 to %d", name, n, maxConcurrency)
		}
		if err := cfg.checkBatches(t, name); err != nil {
			return err
		}
	}
	for name := range cfg.QueueConcurrency {
		if _, found := slices.BinarySearch(cfg.Queues, name); !found {
			return record.Invalid("QueueConcurrency names %q, which is not among the pool's queues %q: check its spelling", name, cfg.Queues)
		}
	}
	for name, weight := range cfg.Weights {
		if _, found := slices.BinarySearch(cfg.Queues, name); !found {
			return record.Invalid("there is a weight for %q, which is not among the pool's queues %q: check its spelling", name, cfg.Queues)
		}
		if weight < 1 || weight > maxWeight {
			return record.Invalid("the weight of the queue %q is %d: give 1 to %d", name, weight, maxWeight)
		}
	}
	return nil
}

func (cfg *Config) concurrency(t *table, queue string) int {
	if cfg.Total > 0 {
		return min(cmp.Or(cfg.QueueConcurrency[queue], cfg.Concurrency, cfg.Total), cfg.Total)
	}
	return cmp.Or(cfg.QueueConcurrency[queue], cfg.Concurrency, max(10, workersForBatches(t, queue)))
}

func (cfg *Config) policy() dispatch.Policy {
	return dispatch.Policy{Timeout: cfg.Timeout, MaxAttempts: cfg.MaxAttempts, MinBackoff: cfg.MinBackoff, MaxBackoff: cfg.MaxBackoff}
}

// batchRoutes returns the routes of a queue's batch handlers. For a queue that has no handler of
// its own, it returns the batch handlers of the other queues.
func batchRoutes(t *table, queue string) []route {
	return slices.DeleteFunc(slices.Clone(t.RoutesFor(queue)), func(r route) bool { return !r.IsBatch() })
}

// workersForBatches returns how many workers let each of a queue's batch handlers form
// one batch while another runs.
func workersForBatches(t *table, queue string) int {
	n := 0
	for _, r := range batchRoutes(t, queue) {
		n += 2 * r.BatchSize
	}
	return min(n, maxConcurrency)
}

// checkBatches refuses settings under which a queue's batches could not fill or run.
func (cfg *Config) checkBatches(t *table, queue string) error {
	n := cfg.concurrency(t, queue)
	for _, r := range batchRoutes(t, queue) {
		if n < r.BatchSize {
			return record.Invalid("batches of %d cannot fill in the queue %q, whose concurrency is %d jobs: give %d or more, or leave it unset",
				r.BatchSize, queue, n, r.BatchSize)
		}
		if timeout := cmp.Or(r.Policy.Timeout, cfg.Timeout, dispatch.Default.Timeout); r.BatchWait >= timeout {
			return record.Invalid("a batch of %q waits %s to fill, which uses up its timeout of %s: give a shorter wait", r.Kind, r.BatchWait, timeout)
		}
	}
	return nil
}
