package doctor

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// A snapshot is the state of a queue, from which the checks and the explanations of single jobs are
// both made.
type snapshot struct {
	queue   store.Whole
	stats   store.Stats
	pools   []store.Pool
	noMover func() bool
}

// NoMover returns a function that reports whether no mover leads. It asks once at most, and says
// false if the lock cannot be read.
func NoMover(ctx context.Context, s *store.Store) func() bool {
	return sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(ctx, store.ShardPatience)
		defer cancel()
		id, err := s.Leader(ctx)
		return err == nil && id == ""
	})
}

// An obstacle is what keeps a queue's ready jobs from starting.
type obstacle int

const (
	busyWorkers obstacle = iota
	paused
	noWorker
	noHandler // none of the workers is ready
	concurrencyLimit
	rateLimit
	noMemory
)

func (s *snapshot) obstacle() obstacle {
	switch flow := s.stats.Flow; {
	case flow.Paused:
		return paused
	case s.stats.Pools == 0:
		return noWorker
	case len(s.notReady()) >= s.stats.Pools:
		return noHandler
	case s.stats.LimitedBy == store.LimitedByMemory:
		return noMemory
	case s.stats.LimitedBy == store.LimitedByConcurrency, flow.Concurrency > 0 && store.CountProcessing(s.pools) >= flow.Concurrency:
		return concurrencyLimit
	case s.stats.LimitedBy == store.LimitedByRate:
		return rateLimit
	default:
		return busyWorkers
	}
}

// notReady returns the live pools whose handlers cannot run.
func (s *snapshot) notReady() []store.Pool {
	return slices.DeleteFunc(slices.Clone(s.pools), func(p store.Pool) bool { return p.Expired || p.NotReady == "" })
}

// handles reports whether a live pool has a handler for a kind.
func (s *snapshot) handles(kind string) bool {
	return slices.ContainsFunc(s.pools, func(p store.Pool) bool {
		return !p.Expired && slices.ContainsFunc(p.Kinds, func(pattern string) bool { return dispatch.Match(pattern, kind) })
	})
}

func (s *snapshot) startWorker() string {
	return "start a worker for it, such as `dueq worker " + s.flag() + " --exec CMD`"
}

func (s *snapshot) seeErrors() string { return "see why with `dueq job errors " + s.flag() + "`" }

// flag returns the queue as a flag of a command to paste.
func (s *snapshot) flag() string { return "--queue " + textfmt.ShellQuote(s.queue.Name) }

// argument returns the queue as the last argument of such a command.
func (s *snapshot) argument() string { return lastArgument(s.queue.Name) }

// lastArgument quotes a name, and keeps it from being taken for a flag.
func lastArgument(name string) string {
	if strings.HasPrefix(name, "-") {
		return "-- " + textfmt.ShellQuote(name)
	}
	return textfmt.ShellQuote(name)
}
