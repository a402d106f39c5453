// Package outbox schedules, cancels, reschedules and signals jobs inside an application's own
// transaction, in PostgreSQL, MySQL or MariaDB. The changes are rows of a table, so they take
// effect if the transaction commits, and not otherwise:
//
//	box, err := outbox.New(c, outbox.Config{Dialect: outbox.Postgres})
//
//	CloseOrder.ScheduleIn(ctx, box.In(tx), 15*time.Minute, order, jobs.Key(order.ID))
//
// `dueq relay outbox`, or Outbox of package relay, forwards the rows to Redis.
package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// A Dialect is a type of SQL database.
type Dialect string

// Dialects.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql" // also MariaDB
)

// Config is an outbox's settings.
type Config struct {
	// Dialect is required.
	Dialect Dialect
	// Table is NAME or SCHEMA.NAME, unquoted, and in the upper or lower case in which the database
	// stores it. Default: dueq_outbox.
	Table string
}

func (cfg Config) quotedTable() (string, error) {
	quote, known := map[Dialect]string{Postgres: `"`, MySQL: "`"}[cfg.Dialect]
	if !known {
		return "", record.Invalid("there is no dialect %q: give postgres or mysql", cfg.Dialect)
	}
	name := cmp.Or(cfg.Table, textfmt.OutboxTable)
	return textfmt.QuoteTable(name, quote), textfmt.CheckTable(name)
}

const postgresDDL = `CREATE TABLE %s (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  op         text NOT NULL,
  job        text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
`

const mysqlDDL = `CREATE TABLE %s (
  id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  op         VARCHAR(32) NOT NULL,
  job        LONGTEXT NOT NULL,
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
`

// DDL returns the statement that creates the table.
func (cfg Config) DDL() (string, error) {
	table, err := cfg.quotedTable()
	switch {
	case err != nil:
		return "", err
	case cfg.Dialect == Postgres:
		return fmt.Sprintf(postgresDDL, table), nil
	default:
		return fmt.Sprintf(mysqlDDL, table), nil
	}
}

// A Box is an outbox. It is safe for concurrent use.
type Box struct {
	client   *jobs.Client
	table    string // quoted
	numbered bool   // placeholders are $1, $2
}

// New returns an outbox whose jobs use c's limits, middleware and codec. It calls neither Redis nor
// the database.
func New(c *jobs.Client, cfg Config) (*Box, error) {
	table, err := cfg.quotedTable()
	if err != nil {
		return nil, err
	}
	return &Box{client: c, table: table, numbered: cfg.Dialect == Postgres}, nil
}

// A Tx is a transaction: a *sql.Tx, what [Pgx] returns, or GORM's tx.Statement.ConnPool.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Pgx returns a pgx.Tx as a [Tx].
func Pgx[Tag any](tx interface {
	Exec(ctx context.Context, query string, args ...any) (Tag, error)
}) Tx {
	return execFunc(func(ctx context.Context, query string, args ...any) error {
		_, err := tx.Exec(ctx, query, args...)
		return err
	})
}

type execFunc func(ctx context.Context, query string, args ...any) error

func (f execFunc) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return driver.ResultNoRows, f(ctx, query, args...)
}

// In returns a scheduler whose schedules, cancels, reschedules and signals are written to the
// outbox table within tx. Their receipts and results say only that they are deferred. After an
// error other than [jobs.ErrInvalid], roll tx back.
func (b *Box) In(tx Tx) jobs.Scheduler {
	return hidden.Open(b.client).Transaction(func(ctx context.Context, changes []store.Change) error { return b.insert(ctx, tx, changes) })
}

// An INSERT statement ends with the row that reaches either of these limits.
const maxRows, maxBytes = 500, 1 << 20

func (b *Box) insert(ctx context.Context, tx Tx, changes []store.Change) error {
	if tx == nil {
		return record.Invalid("the transaction is nil: pass one to In")
	}
	encoded := hidden.Open(b.client).Store.Codec.Encoder != nil
	for len(changes) > 0 {
		var (
			values []string
			args   []any
		)
		for size := 0; len(changes) > 0 && len(values) < maxRows && size < maxBytes; changes = changes[1:] {
			job, err := jobText(&changes[0], encoded)
			if err != nil {
				return err
			}
			op, places := changes[0].Op, "(?, ?)"
			if op == store.OpCancelTag {
				op = store.OpCancel
			}
			if b.numbered {
				places = fmt.Sprintf("($%d, $%d)", len(args)+1, len(args)+2)
			}
			values, args, size = append(values, places), append(args, string(op), job), size+len(job)
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO "+b.table+" (op, job) VALUES "+strings.Join(values, ", "), args...); err != nil {
			return fmt.Errorf("insert into the outbox %s (roll the transaction back): %w", b.table, err)
		}
	}
	return nil
}

// A row is the content of an outbox row's "job" column: the JSON of the HTTP API, with the job's
// queue.
type row struct {
	view.Request
	Encoded   bool          `json:"encoded,omitempty"` // the payload has passed a codec
	Name      string        `json:"name,omitempty"`    // of a signal
	Interrupt bool          `json:"interrupt,omitempty"`
	Force     bool          `json:"force,omitempty"`
	Formerly  []record.Name `json:"formerly,omitempty"`
}

// A tagRow is a row that cancels a tag's jobs.
type tagRow struct {
	Tag       string `json:"tag"`
	Interrupt bool   `json:"interrupt,omitempty"`
}

func jobText(c *store.Change, encoded bool) (string, error) {
	if c.Op == store.OpCancelTag {
		text, err := json.Marshal(tagRow{Tag: c.Tag, Interrupt: c.Interrupt})
		return string(text), err
	}
	j := &c.Job
	r := row{Formerly: c.Formerly, Name: c.Signal, Interrupt: c.Interrupt, Force: c.Force}
	r.Request = view.RequestOf(jobs.Request{
		Ref: jobs.Ref{Queue: c.Queue, Kind: j.Kind, Key: j.Key},
		At:  j.When.At, In: j.When.In, Payload: j.Payload, Replace: j.Replace, Settings: j.Settings,
	})
	if c.Op == store.OpSchedule || c.Op == store.OpSignal {
		r.Encoded = encoded
	} else {
		r.Bytes = view.Bytes{}
	}
	if c.Op == store.OpReschedule && r.At.IsZero() {
		r.In = cmp.Or(r.In, "0s")
	}
	text, err := json.Marshal(r)
	return string(text), err
}
