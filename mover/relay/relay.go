// Package relay takes jobs from a delay queue that already exists, a sorted set
// or a SQL table, so that its producers need not change.
//
// An entry is taken only once it is due: until then its producer can still
// cancel or postpone it in the old way. It is removed from its source only after
// its job is stored, so a crash in between loses nothing, and at worst the job
// runs twice.
//
// [Outbox] is a different kind of relay. It takes the rows that package outbox
// writes as soon as they are committed, whether or not they are due.
//
// Run any number of relays for one source. One leads, and the others wait to take over.
package relay

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/leader"
	"github.com/dueq-go/dueq/mover/internal/election"
)

// pollEvery bounds how late an entry is found. Producers send no wake-up.
const pollEvery = 100 * time.Millisecond

// A loop is what all relays share: the election, the polling, outlasting outages, and the reports
// of dead jobs.
type loop struct {
	store  *store.Store
	log    logrus.FieldLogger
	source string // names the source in the log and in the relay's state
	lease  time.Duration
	events *report.Events[jobs.Event]

	deadCount int // the dead jobs that logDead has yet to mention
	lastDead  jobs.Event
}

func newLoop(s *store.Store, log logrus.FieldLogger, source string, lease time.Duration, onEvent func(jobs.Event)) loop {
	return loop{store: s, log: log, source: source, lease: lease, events: report.NewEvents(log, onEvent)}
}

// A round relays one batch.
type round func(context.Context) (progress, error)

// progress is what a round found in the source.
type progress struct {
	more    bool // more entries are due
	skipped bool // the source was not read
	// waited is how long the batch's newest entry had been due. No remaining entry has waited longer.
	waited time.Duration
	// stuck is why some entries wait while the others go on.
	stuck error
}

// run stands for election until ctx ends, and relays while it leads. Relays with the same name
// share one leader.
func (l *loop) run(ctx context.Context, name string, relayBatch round) error {
	cfg := leader.Config{Lease: cmp.Or(l.lease, leader.DefaultLease)}
	candidate, err := election.Candidate(l.store, l.store.RelayKey(name), cfg, l.events)
	if err != nil {
		return err
	}
	defer l.events.Start()()
	candidate.Run(ctx, func(ctx context.Context) error {
		h := &health{source: l.source, id: candidate.ID(), changed: make(chan struct{}, 1), caughtUp: time.Now()}
		var reporter sync.WaitGroup
		defer reporter.Wait()
		reporter.Go(func() { h.report(ctx, l.store, name) })
		l.poll(ctx, relayBatch, h)
		return nil
	})
	return nil
}

func (l *loop) poll(ctx context.Context, relayBatch round, h *health) {
	task := "relay " + l.source
	defer l.store.Outages.Forget(task)
	var backoff wait.Backoff
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); {
		// A round that has begun is finished, so that a clean stop repeats no job.
		roundCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*l.store.Timeout)
		start := time.Now()
		p, err := relayBatch(roundCtx)
		cancel()
		h.note(start, p, cmp.Or(err, p.stuck))
		l.store.Outages.Note(task, cmp.Or(err, p.stuck))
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

// noteDead sends the event of an entry that became a dead job, and counts it for logDead.
func (l *loop) noteDead(e jobs.Event) {
	l.events.Add(e)
	l.deadCount++
	l.lastDead = e
}

// logDead logs one line for all the dead jobs that were noted since its last call.
func (l *loop) logDead(message string) {
	if l.deadCount == 0 {
		return
	}
	fields := logrus.Fields{"count": l.deadCount, "queue": l.lastDead.Queue, "key": l.lastDead.Key}
	l.log.WithFields(fields).WithError(l.lastDead.Err).Warn(message)
	l.deadCount = 0
}

func deadEvent(queue string, j store.Job, now time.Time) jobs.Event {
	ref := jobs.Ref{Queue: record.WholeName(queue), Kind: j.Kind, Key: j.Key}
	return jobs.Event{Type: jobs.EventDead, Ref: ref, Due: j.When.At, End: now, Err: errors.New(j.Error)}
}

// A destination is the queue that gets a relay's jobs.
type destination struct {
	store.Whole
	wasFull bool // it has refused a batch because of its capacity
}

// room returns how many of n entries to schedule. A queue refuses a whole batch that does not fit,
// so a batch larger than its capacity would never go through.
//
// A queue with parts is asked before every batch. Otherwise a batch would be stored in some parts
// and refused in a part that is full or down, and each repeat would run the stored jobs again.
func (d *destination) room(ctx context.Context, n int) (int, error) {
	if !d.wasFull && record.CountParts(d.Name) == 1 {
		return n, nil
	}
	stats, err := d.Stats(ctx)
	if err != nil || stats.Flow.Capacity == 0 {
		d.wasFull = err != nil
		return n, err
	}
	return min(n, max(stats.Room, 1)), nil
}

func (d *destination) schedule(ctx context.Context, batch []store.Job) ([]store.Receipt, error) {
	receipts, err := d.ScheduleUnencoded(ctx, batch)
	d.wasFull = d.wasFull || errors.Is(err, store.ErrQueueFull)
	return receipts, err
}
