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
			return f.forwardUntilDone(ctx)
		}
	}
	return nil
}

// forwardUntilDone forwards until ctx ends. The forwarders of each database server elect their own
// leader, so after a switchover a forwarder leaves the old election and joins the new one.
func (f *forwarder) forwardUntilDone(ctx context.Context) (err error) {
	for ctx.Err() == nil && err == nil {
		server := f.server
		electionCtx, leave := context.WithCancel(ctx)
		err = f.run(electionCtx, f.source+"@"+server, func(ctx context.Context) (progress, error) {
			p, err := f.relayBatch(ctx)
			if f.server != server {
				leave()
			}
			return p, err
		})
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
	defer f.events.Start()()
	p := progress{more: true}
	for p.more && err == nil {
		p, err = f.relayBatch(ctx)
	}
	return cmp.Or(err, p.stuck)
}

// A forwarder is the relay of an outbox.
type forwarder struct {
	loop
	name  string
	db    *database
	table *outboxTable

	server      string // the database server that last answered
	askedServer time.Time
	dbClock     remoteClock
	redisClocks map[string]*redisClock // by server

	backlog backlog
	marker  marker
}

func newForwarder(ctx context.Context, c *jobs.Client, db *sql.DB, cfg OutboxConfig) (*forwarder, error) {
	s, table := hidden.Open(c).Store, cmp.Or(cfg.Table, textfmt.OutboxTable)
	database, err := newDatabase(db)
	if err := cmp.Or(err, textfmt.CheckTable(table), s.Limits.CheckName("outbox's name", cmp.Or(cfg.Name, "-"))); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	f := &forwarder{db: database, redisClocks: map[string]*redisClock{}}
	f.backlog = backlog{waiting: map[int64]*waitingRow{}, failures: map[string]queueFailure{}}
	return f, f.db.borrow(ctx, func(conn *sql.Conn) (err error) {
		if f.table, err = inspectOutbox(ctx, conn, table, input.MaxBytes(s.Limits.Payload)); err != nil {
			return err
		}
		f.name = cmp.Or(cfg.Name, f.table.databaseName+"."+table)
		f.loop = newLoop(s, s.Log, "outbox:"+f.name, cfg.Lease, cfg.OnEvent)
		return f.askServer(ctx, conn)
	})
}

// askServer notes which server answers, and reads its clock. It fails for a replica.
func (f *forwarder) askServer(ctx context.Context, conn *sql.Conn) error {
	return f.dbClock.read(func() (time.Time, error) {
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
		f.backlog.ids, f.backlog.restUntil = nil, time.Time{}
		return progress{}, err
	}
	p.more, p.stuck = len(f.backlog.ids) > 0 || f.backlog.more, f.backlog.stuck()
	return p, nil
}

func (f *forwarder) forwardBatch(ctx context.Context, conn *sql.Conn) (progress, error) {
	if len(f.backlog.ids) == 0 {
		if err := f.backlog.refill(ctx, f.table, conn); err != nil {
			return progress{}, err
		}
	}
	ids := f.backlog.next()
	if len(ids) == 0 {
		f.backlog.advanceTo(math.MaxInt64)
		if time.Since(f.askedServer) < reconnectEvery {
			return progress{}, nil
		}
		return progress{}, f.askServer(ctx, conn)
	}

	b := batch{forwarder: f, readAt: time.Now(), clockErrs: map[string]error{}, exists: map[string]bool{}, marks: map[string][]string{}}
	rows, covered, err := f.table.read(ctx, conn, ids)
	if err == nil {
		err = f.askServer(ctx, conn)
	}
	if err == nil {
		err = b.forward(ctx, rows)
	}
	if err = cmp.Or(err, b.finish(ctx, conn)); err != nil {
		return progress{}, err
	}
	f.backlog.advanceTo(ids[covered-1])
	if len(rows) < covered { // the listing is out of date
		f.backlog.ids, f.backlog.more = nil, true
	}
	if len(rows) == 0 || rows[len(rows)-1].created.IsZero() {
		return progress{}, nil
	}
	return progress{waited: max(f.dbClock.latest.Sub(rows[len(rows)-1].created), 0)}, nil
}
