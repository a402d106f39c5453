package relay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// SQLConfig is the settings of [SQL].
type SQLConfig struct {
	// Table is NAME or SCHEMA.NAME, unquoted and in the case the database
	// keeps. Default: scheduled_tasks.
	Table string
	// Queue gets the jobs. The rows' ids become the jobs' keys, so give each table a queue of its
	// own, even tables of the same name in two databases. Default: Table.
	Queue string
	// Zone is the time zone in which the application writes a column that stores no zone: MySQL's
	// DATETIME or PostgreSQL's timestamp without time zone. It is required for such a run_at, and
	// refused where no column needs it. A time that a clock change repeats or skips is read as the
	// later of its two possible instants.
	Zone *time.Location
	// Lease is how long the other relays wait to take over from a leader that dies. Default: 3 s.
	Lease time.Duration
	// OnEvent is called for changes of leader, and for rows that become dead jobs.
	OnEvent func(jobs.Event)
}

// SQL turns the due rows of a table in MySQL, MariaDB or PostgreSQL into jobs,
// until ctx ends. The caller opens db with a driver of its choice, and may share
// it: a connection goes back to the pool as it came, or is closed.
//
// A row is due when executed is false and the database's clock has reached
// run_at. Its task_name becomes the job's kind, its id the key, and its payload
// the payload; executed and executed_at are set once the job is stored. A row
// that cannot be a job goes to dead, with the reason.
//
// SQL outlasts outages of the database and of Redis. It returns an error, which
// is [jobs.ErrInvalid], only at the start: for a bad cfg, or a table that the
// database shows to be unfit.
func SQL(ctx context.Context, c *jobs.Client, db *sql.DB, cfg SQLConfig) error {
	r, err := newSQLRelay(c, db, cfg)
	if err != nil {
		return err
	}
	startCtx, cancel := context.WithTimeout(ctx, r.store.Timeout)
	err = r.db.borrow(startCtx, func(conn *sql.Conn) error { return r.inspect(startCtx, conn) })
	cancel()
	if errors.Is(err, record.ErrInvalid) {
		return err
	}
	return r.run(ctx, r.source, r.relayBatch)
}

// What a table of tasks and an outbox both do with a row that cannot be a job.
const (
	unreadableKind  = "unreadable" // the kind of its dead job, if the row gives none
	deadRowsWarning = "rows that cannot be jobs went to dead"
)

type sqlRelay struct {
	loop
	cfg   SQLConfig // with the defaults filled in
	queue destination
	db    *database
	table *table // nil until inspected
	// checkedValues is set once the values of the column executed have been checked. The check may
	// read the whole table, and so is tried only once.
	checkedValues bool
}

func newSQLRelay(c *jobs.Client, db *sql.DB, cfg SQLConfig) (*sqlRelay, error) {
	s := hidden.Open(c).Store
	cfg.Table = cmp.Or(cfg.Table, "scheduled_tasks")
	cfg.Queue = cmp.Or(cfg.Queue, cfg.Table)
	database, err := newDatabase(db)
	if err := cmp.Or(err, textfmt.CheckTable(cfg.Table), s.Limits.CheckQueue(cfg.Queue)); err != nil {
		return nil, err
	}
	l := newLoop(s, s.Log, "sql:"+cfg.Table+":"+cfg.Queue, cfg.Lease, cfg.OnEvent)
	return &sqlRelay{loop: l, cfg: cfg, queue: destination{Whole: s.Whole(cfg.Queue)}, db: database}, nil
}

func (r *sqlRelay) inspect(ctx context.Context, conn *sql.Conn) error {
	t, err := inspectTable(ctx, conn, r.cfg)
	if err == nil && !r.checkedValues {
		if err := t.checkValues(ctx, conn); errors.Is(err, record.ErrInvalid) {
			return err
		} else if err != nil {
			r.log.WithError(err).Warn("the values of executed were not checked: a row in which it is NULL never runs")
		}
		r.checkedValues = true
	}
	r.table = t
	return err
}

func (r *sqlRelay) relayBatch(ctx context.Context) (p progress, err error) {
	err = r.db.borrow(ctx, func(conn *sql.Conn) (err error) {
		p, err = r.relayRows(ctx, conn)
		return err
	})
	return p, err
}

func (r *sqlRelay) relayRows(ctx context.Context, conn *sql.Conn) (p progress, err error) {
	if r.table == nil {
		if err := r.inspect(ctx, conn); err != nil {
			return progress{}, err
		}
	}
	var batch []store.Job
	// The transaction has an idle timeout: a relay that hangs must not keep its rows locked against
	// the next leader or the application.
	err = r.table.transact(ctx, conn, 2*r.store.Timeout, func(tx *sql.Tx, now time.Time) error {
		query, args := r.table.dueQuery(now)
		var rows []row
		if rows, p.more, err = r.table.read(ctx, tx, r.store.Limits.Payload, query, args...); err != nil || len(rows) == 0 {
			return err
		}
		n, err := r.queue.room(ctx, len(rows))
		if err != nil {
			return err
		}
		rows, p.more = rows[:n], p.more || n < len(rows)
		if _, _, err := r.table.askPrimary(ctx, tx); err != nil {
			return err
		}
		if err := r.table.checkUnaltered(ctx, tx); err != nil {
			return err
		}
		// Setting executed takes effect at the commit, after the jobs are stored. The update comes
		// first because a table that refuses it would otherwise have the same jobs run at every
		// try.
		if err := r.table.setExecuted(ctx, tx, rows, now); err != nil {
			return err
		}
		for _, row := range rows {
			batch = append(batch, r.job(row))
		}
		if due := batch[len(batch)-1].When.At; !due.IsZero() {
			p.waited = max(now.Sub(due), 0)
		}
		return r.schedule(ctx, batch)
	})
	if err != nil {
		r.table = nil // it may have been altered
		return progress{}, err
	}
	for _, j := range batch {
		if j.Dead {
			r.noteDead(deadEvent(r.queue.Name, j, time.Now()))
		}
	}
	r.logDead(deadRowsWarning)
	return p, nil
}

// schedule stores a batch. A duplicate with the same due time comes from a repeated round. A
// duplicate with another due time may be a row that the application has set to run again, perhaps
// from its own handler, so it replaces the earlier job instead of being dropped.
func (r *sqlRelay) schedule(ctx context.Context, batch []store.Job) error {
	receipts, err := r.queue.schedule(ctx, batch)
	if err != nil {
		return err
	}
	var again []store.Job
	for i, j := range batch {
		if receipts[i].Status == store.Duplicate && receipts[i].Due.Sub(j.When.At).Abs() >= time.Millisecond {
			j.Replace = true
			again = append(again, j)
		}
	}
	if len(again) > 0 {
		_, err = r.queue.schedule(ctx, again)
	}
	return err
}

// job returns a row's job, which is dead if anything is wrong with the row.
func (r *sqlRelay) job(row row) store.Job {
	limits := r.store.Limits
	j := store.Job{ID: record.ID{Kind: row.name.String, Key: row.key}, Record: record.Record{Payload: row.payload}}
	if limits.CheckKey(j.Key) != nil {
		j.Key = fmt.Sprintf("%x", sha256.Sum256([]byte(row.id)))
	}
	makeDead := func(format string, args ...any) {
		j.Dead, j.Cause = true, record.Unreadable
		j.Error = fmt.Sprintf("row %.64s of %s: ", j.Key, r.cfg.Table) + fmt.Sprintf(format, args...)
	}
	wall, err := time.Parse(time.DateTime, row.runAt.String)
	if due := (store.When{At: laterInstant(wall, r.table.runAtZone)}); err != nil || due.Check() != nil {
		makeDead("run_at %q is no time that a job can have", row.runAt.String)
	} else {
		j.When = due
	}
	// Converted to the connection's character set, a payload can grow.
	switch size := max(row.size.V, len(row.payload)); {
	case !row.size.Valid:
		makeDead("the payload is NULL: write {} for a task without one")
	case size > limits.Payload:
		j.Payload = nil
		makeDead("the payload has %d bytes, over the limit of %d, and is only in the row", size, limits.Payload)
	}
	if err := limits.CheckName("task_name", j.Kind); err != nil {
		j.Kind = unreadableKind
		makeDead("%v", err)
	}
	return j
}
