// Package relay takes jobs from a delay queue that already exists, a sorted set
// or a SQL table, so that its producers need not change.
//
// An entry is taken only once it is due: until then its producer can still
// cancel or postpone it in the old way. It is removed from its source only after
// its job is stored, so a crash in between loses nothing, and at worst the job
// runs twice.
//
// [Outbox] is a relay of another sort, for the rows that package outbox writes. It takes them at once.
//
// Run any number of relays for one source. One leads, and the others wait to take over.
package relay

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/leader"
	"github.com/dueq-go/dueq/mover/internal/election"
)

// pollEvery bounds how late an entry is found. Producers send no wake-up.
const pollEvery = 100 * time.Millisecond

// previewSize is how many entries a preview shows.
const previewSize = 10

// A loop is what all relays share: the election, the polling, and outlasting outages.
type loop struct {
	source string // names the source in the lock's key and in the log
	// server, if it is set, tells sources of one name apart. Each has its own leader.
	server string
	lease  time.Duration
	events *report.Events[jobs.Event] // relayBatch adds its events here too
	// relayBatch relays one batch.
	relayBatch func(context.Context) (progress, error)
}

// progress is what a round found in the source.
type progress struct {
	more    bool          // more is due
	waited  time.Duration // how long the batch's newest entry had been due; no remaining entry has waited longer
	skipped bool          // the source was not read
	// stuck is why some entries wait while the others go on.
	stuck error
}

func (l loop) name() string {
	if l.server == "" {
		return l.source
	}
	return l.source + "@" + l.server
}

func (l loop) run(ctx context.Context, c *jobs.Client) error {
	s := hidden.Open(c).Store
	candidate, err := election.Candidate(s, s.RelayKey(l.name()), leader.Config{Lease: cmp.Or(l.lease, leader.DefaultLease)}, l.events)
	if err != nil {
		return err
	}
	defer l.events.Start()()
	candidate.Run(ctx, func(ctx context.Context) error {
		h := newHealth(l.name(), l.source, candidate.ID())
		var reporter sync.WaitGroup
		defer reporter.Wait()
		reporter.Go(func() { h.report(ctx, s) })
		l.poll(ctx, s, h)
		return nil
	})
	return nil
}

func (l loop) poll(ctx context.Context, s *store.Store, h *health) {
	task := "relay " + l.source
	defer s.Outages.Forget(task)
	var backoff wait.Backoff
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); {
		// A round that has begun is finished, so that a clean stop repeats no job.
		roundCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*s.Timeout)
		start := time.Now()
		p, err := l.relayBatch(roundCtx)
		cancel()
		h.note(start, p, cmp.Or(err, p.stuck))
		s.Outages.Note(task, cmp.Or(err, p.stuck))
		if err != nil {
			pause = backoff.Next()
			continue
		}
		backoff.Reset()
		pause = pollEvery
		if p.more {
			pause = 0
		}
	}
}
