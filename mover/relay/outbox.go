package relay

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
)

// OutboxConfig is the settings of [Outbox] and [DrainOutbox].
type OutboxConfig struct {
	// Table is NAME or SCHEMA.NAME, unquoted and in the case the database keeps. Default: dueq_outbox.
	Table string
	// Name is what doctor, the metrics and the log call the outbox. Default: the database's name, a
	// dot and Table. Give all the forwarders of one table the same Name.
	Name string
	// Lease is how long the other forwarders wait to take over from a leader that dies. Default: 3 s.
	Lease time.Duration
	// OnEvent is called for changes of leader, and for rows that become dead jobs.
	OnEvent func(jobs.Event)
}

// Outbox forwards the committed rows of an outbox to Redis, and deletes them, until ctx ends. Each
// row takes effect once, in the order of the ids. A row that cannot be read becomes a dead job,
// with its bytes and the reason. The caller opens db with a driver of its choice, and may share it.
// While one queue fails, or Redis is full, the rows that are not affected are still forwarded.
//
// Outbox outlasts outages of the database and of Redis. It returns an error, which is
// [jobs.ErrInvalid], only at the start: for a bad cfg, or a table that the database shows to be unfit.
func Outbox(ctx context.Context, c *jobs.Client, db *sql.DB, cfg OutboxConfig) error {
	s, task := hidden.Open(c).Store, "open the outbox "+cmp.Or(cfg.Table, textfmt.OutboxTable)
	defer s.Outages.Forget(task)
	ctx, cancel := wait.WithoutDeadline(ctx)
	defer cancel()
	var backoff wait.Backoff
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); pause = backoff.Next() {
		f, err := newForwarder(ctx, c, db, cfg)
		if errors.Is(err, record.ErrInvalid) {
			return err
		}
		s.Outages.Note(task, err)
		if err == nil {
			return f.run(ctx, c, cfg)
		}
	}
	return nil
}

// run forwards until ctx ends. The forwarders of each database server elect a leader, and so they
// elect anew after a switchover.
func (f *forwarder) run(ctx context.Context, c *jobs.Client, cfg OutboxConfig) (err error) {
	for ctx.Err() == nil && err == nil {
		f.events = report.NewEvents(f.store.Log, cfg.OnEvent)
		l := loop{source: "outbox:" + f.name, server: f.server, lease: cfg.Lease, events: f.events}
		term, leave := context.WithCancel(ctx)
		l.relayBatch = func(ctx context.Context) (progress, error) {
			p, err := f.relayBatch(ctx)
			if f.server != l.server {
				leave()
			}
			return p, err
		}
		err = l.run(term, c)
		leave()
	}
	return err
}

// DrainOutbox forwards the rows in an outbox, and returns once the outbox is empty. It is for
// tests, beside package jobstest. It takes part in no election, and returns the first error.
func DrainOutbox(ctx context.Context, c *jobs.Client, db *sql.DB, cfg OutboxConfig) error {
	f, err := newForwarder(ctx, c, db, cfg)
	if err != nil {
		return err
	}
	f.events = report.NewEvents(f.store.Log, cfg.OnEvent)
	defer f.events.Start()()
	p := progress{more: true}
	for p.more && err == nil {
		p, err = f.relayBatch(ctx)
	}
	return cmp.Or(err, p.stuck)
}

type forwarder struct {
	name   string
	store  *store.Store
	db     *database
	table  *outboxTable
	events *report.Events[jobs.Event]

	server      string // the database server that last answered
	askedServer time.Time
	clock       remoteClock            // the database's
	redisClocks map[string]*redisClock // by server

	lister  lister
	backlog backlog
	marker  marker
}

func newForwarder(ctx context.Context, c *jobs.Client, db *sql.DB, cfg OutboxConfig) (*forwarder, error) {
	s, name := hidden.Open(c).Store, cmp.Or(cfg.Table, textfmt.OutboxTable)
	if db == nil {
		return nil, errNoDatabase
	}
	if err := cmp.Or(textfmt.CheckTable(name), s.Limits.CheckName("outbox's name", cmp.Or(cfg.Name, "-"))); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	f := &forwarder{store: s, db: &database{DB: db}, redisClocks: map[string]*redisClock{}}
	f.backlog = backlog{waiting: map[int64]*waitingRow{}, failures: map[string]queueFailure{}}
	return f, f.db.borrow(ctx, func(conn *sql.Conn) error {
		table, database, err := inspectOutbox(ctx, conn, name)
		if err != nil {
			return err
		}
		f.table, f.name = table, cmp.Or(cfg.Name, database+"."+name)
		return f.askServer(ctx, conn)
	})
}

// askServer notes which server answers, and reads its clock. It fails for a replica.
func (f *forwarder) askServer(ctx context.Context, conn *sql.Conn) error {
	return f.clock.read(func() (time.Time, error) {
		server, now, err := f.table.askPrimary(ctx, conn)
		if err == nil {
			f.server, f.askedServer = server, time.Now()
		}
		return now, err
	})
}

// relayBatch forwards one batch. It keeps no transaction open, so the application never waits for
// the forwarder, even one that hangs or dies.
func (f *forwarder) relayBatch(ctx context.Context) (p progress, err error) {
	err = f.db.borrow(ctx, func(conn *sql.Conn) (err error) {
		p, err = f.forwardBatch(ctx, conn)
		return err
	})
	if err != nil {
		f.backlog.ids, f.lister.restUntil = nil, time.Time{}
		return progress{}, err
	}
	p.more, p.stuck = len(f.backlog.ids) > 0 || f.backlog.more, f.backlog.stuck()
	return p, nil
}

func (f *forwarder) forwardBatch(ctx context.Context, conn *sql.Conn) (progress, error) {
	if len(f.backlog.ids) == 0 {
		ids, more, err := f.lister.list(ctx, f.table, conn, f.backlog.waiting)
		if err != nil {
			return progress{}, err
		}
		if f.backlog.more = false; ids != nil {
			f.backlog.restart(ids, more)
		}
	}
	ids := f.backlog.next()
	if len(ids) == 0 {
		f.backlog.passUpTo(math.MaxInt64)
		if time.Since(f.askedServer) < reconnectEvery {
			return progress{}, nil
		}
		return progress{}, f.askServer(ctx, conn)
	}

	b := batch{forwarder: f, readAt: time.Now(), clockErrs: map[string]error{}, exists: map[string]bool{}}
	rows, covered, err := f.table.read(ctx, conn, ids, f.maxJob())
	if err == nil {
		err = f.askServer(ctx, conn)
	}
	if err == nil {
		err = b.forward(ctx, rows)
	}
	if err = cmp.Or(err, b.finish(ctx, conn)); err != nil {
		return progress{}, err
	}
	f.backlog.passUpTo(ids[covered-1])
	if len(rows) < covered { // the listing is out of date
		f.backlog.ids, f.backlog.more = nil, true
	}
	if len(rows) == 0 || rows[len(rows)-1].created.IsZero() {
		return progress{}, nil
	}
	return progress{waited: max(f.clock.latest.Sub(rows[len(rows)-1].created), 0)}, nil
}

func (f *forwarder) maxJob() int { return input.MaxBytes(f.store.Limits.Payload) }
