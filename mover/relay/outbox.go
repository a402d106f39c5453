package relay

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/sqlname"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

// OutboxConfig is the settings of [Outbox] and [DrainOutbox].
type OutboxConfig struct {
	// Table is NAME or SCHEMA.NAME, unquoted and in the case the database keeps. Default: dueq_outbox.
	Table string
	// Name tells the outboxes of one namespace apart. Default: the database's name, a dot and Table.
	// Give each its own if two servers have databases of one name, or only one of them is forwarded.
	Name string
	// Lease is how long a leading forwarder that dies holds up the next. Default: 3 s.
	Lease time.Duration
	// OnEvent hears of changes of leader, and of rows that go to dead.
	OnEvent func(jobs.Event)
}

// Outbox forwards the committed rows of an outbox to Redis, and deletes them, until ctx ends.
// Each takes effect once, in the order of their ids. A row that cannot be read becomes a dead
// job, with its bytes and the reason. The caller opens db with a driver of its choice, and may share it.
//
// Outbox outlasts outages of the database and of Redis. It returns an error, which is
// [jobs.ErrInvalid], only at the start: for a bad cfg, or a table that the database shows to be unfit.
func Outbox(ctx context.Context, c *jobs.Client, db *sql.DB, cfg OutboxConfig) error {
	s, task := *hidden.Open(c), "open the outbox "+cmp.Or(cfg.Table, sqlname.Outbox)
	defer s.Outages.Forget(task)
	var backoff wait.Backoff
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); pause = backoff.Next() {
		f, err := newForwarder(ctx, c, db, cfg)
		if errors.Is(err, record.ErrInvalid) {
			return err
		}
		s.Outages.Note(task, err)
		if err == nil {
			return loop{source: "outbox:" + f.name, lease: cfg.Lease, events: f.events, step: f.step}.run(ctx, c)
		}
	}
	return nil
}

// DrainOutbox forwards what an outbox holds, and returns once it is empty. It is for
// tests, beside package jobstest. It holds no election, and returns the first error.
func DrainOutbox(ctx context.Context, c *jobs.Client, db *sql.DB, cfg OutboxConfig) error {
	f, err := newForwarder(ctx, c, db, cfg)
	if err != nil {
		return err
	}
	defer f.events.Start()()
	for p := (progress{more: true}); p.more && err == nil; {
		p, err = f.step(ctx)
	}
	return err
}

type forwarder struct {
	name   string
	store  *store.Store
	table  *outboxTable
	redis  *store.Forwarder
	events *report.Queue[jobs.Event]
	// ahead is how far Redis's clock is ahead of the database's, at most.
	ahead time.Duration
}

func newForwarder(ctx context.Context, c *jobs.Client, db *sql.DB, cfg OutboxConfig) (*forwarder, error) {
	s, name := *hidden.Open(c), cmp.Or(cfg.Table, sqlname.Outbox)
	if db == nil {
		return nil, errNoDatabase
	}
	if err := cmp.Or(hidden.OpenPocket(c).Refuse(), sqlname.Check(name), s.Limits.CheckName("outbox's name", cmp.Or(cfg.Name, "-"))); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	table, database, err := inspectOutbox(ctx, db, name)
	if err != nil {
		return nil, err
	}
	name = cmp.Or(cfg.Name, database+"."+name)
	return &forwarder{name: name, store: s, table: table, redis: s.Forwarder(name), events: report.New(s.Log, cfg.OnEvent)}, nil
}

// step forwards one batch. It holds no transaction open, so the application waits for nothing, whatever becomes of it.
func (f *forwarder) step(ctx context.Context) (progress, error) {
	began := time.Now()
	batch, err := f.table.read(ctx, input.MaxBytes(f.store.Limits.Payload))
	if err != nil || len(batch.rows) == 0 {
		return progress{}, err
	}
	if err := f.compareClocks(ctx, batch.now, began); err != nil {
		return progress{}, err
	}
	rows := make([]store.Row, len(batch.rows))
	for i := range rows {
		if rows[i], err = f.change(&batch.rows[i]); err != nil {
			return progress{}, err
		}
	}
	again := progress{more: true, skipped: true}
	if had, err := f.redis.Hold(ctx, rows); err != nil || !had {
		return again, err
	}
	err = f.apply(ctx, &batch, rows)
	if errors.Is(err, store.ErrOvertaken) {
		return again, nil
	}
	return progress{more: batch.more, waited: max(batch.now.Sub(batch.rows[len(rows)-1].created), 0)}, err
}

func (f *forwarder) apply(ctx context.Context, batch *outboxBatch, rows []store.Row) error {
	if err := f.redis.Apply(ctx, rows); err != nil {
		return err
	}
	if err := f.table.remove(ctx, batch.rows); err != nil {
		return err
	}
	var dead []jobs.Event
	for i := range rows {
		if rows[i].Job.Dead {
			dead = append(dead, deadEvent(rows[i].Queue, rows[i].Job, time.Now()))
		}
	}
	reportDeadRows(f.store, f.events, dead)
	return f.redis.Forget(ctx, rows)
}

// compareClocks keeps ahead for as long as it can be right. A new reading for each batch would
// have that batch's latency in it, and two rows with one delay could then change places.
func (f *forwarder) compareClocks(ctx context.Context, database, began time.Time) error {
	redis, err := f.store.Now(ctx)
	if most := redis.Sub(database); err == nil && (f.ahead == 0 || f.ahead > most || f.ahead < most-time.Since(began)) {
		f.ahead = most
	}
	return err
}
