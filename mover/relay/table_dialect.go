package relay

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"time"
)

// A dialect is what differs between the databases.
//
// Times travel as text in a session that is set to UTC, so the zones of server,
// connection, driver and host play no part.
type dialect struct {
	quote               string // around an identifier
	numbered            bool   // placeholders are $1, $2
	zoned, zoneless     string // the types of time, as drivers name them
	now                 string
	timeText            string // a format that makes text of a time
	micros              string // one that makes Unix µs of a zoned column
	nowMicros, database string
}

var (
	mysqlDialect = &dialect{
		quote: "`", zoned: "TIMESTAMP", zoneless: "DATETIME",
		now: "NOW(6)", timeText: "CAST(%s AS CHAR)",
		micros: "CAST(UNIX_TIMESTAMP(%s) * 1000000 AS SIGNED)", nowMicros: "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))", database: "DATABASE()",
	}
	postgresDialect = &dialect{
		quote: `"`, numbered: true, zoned: "TIMESTAMPTZ", zoneless: "TIMESTAMP",
		now: "clock_timestamp()", timeText: "to_char(%s, 'YYYY-MM-DD HH24:MI:SS.US')",
		micros: "(extract(epoch FROM %s) * 1000000)::bigint", nowMicros: "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint", database: "current_database()",
	}
)

func sqlTime(wall time.Time) string { return wall.Format("2006-01-02 15:04:05.000000") }

// bind adds a value to a statement's args, and returns its placeholder.
func (d *dialect) bind(args *[]any, value any) string {
	*args = append(*args, value)
	if d.numbered {
		return "$" + strconv.Itoa(len(*args))
	}
	return "?"
}

// transact calls do in a transaction, with the database's time, and commits
// unless it fails. The database ends a transaction that is silent for maxIdle.
func (d *dialect) transact(ctx context.Context, db *sql.DB, maxIdle time.Duration, do func(tx *sql.Tx, now time.Time) error) error {
	conn, err := connectSQL(ctx, db)
	if err != nil {
		return err
	}
	defer conn.Close()
	seconds := int(min(maxIdle, time.Hour).Seconds()) + 1
	if d == mysqlDialect { // which has no settings that end with the transaction
		if _, err := conn.ExecContext(ctx, fmt.Sprintf(
			"SET @dueq_zone = @@time_zone, @dueq_wait = @@wait_timeout, time_zone = '+00:00', wait_timeout = %d", seconds)); err != nil {
			return fmt.Errorf("set up the database session: %w", err)
		}
		defer func() {
			if _, err := conn.ExecContext(ctx, "SET time_zone = @dueq_zone, wait_timeout = @dueq_wait"); err != nil {
				_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // keeps it out of the pool
			}
		}()
	}
	// Any stricter level locks the gaps between rows in MySQL, and so blocks the application's INSERTs.
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	if d == postgresDialect {
		if _, err := tx.ExecContext(ctx, fmt.Sprintf(
			"SELECT set_config('TimeZone', 'UTC', true), set_config('idle_in_transaction_session_timeout', '%ds', true)", seconds)); err != nil {
			return fmt.Errorf("set up the database session: %w", err)
		}
	}
	now, err := d.clock(ctx, tx)
	if err != nil {
		return fmt.Errorf("read the database's clock: %w", err)
	}
	if err := do(tx, now); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

func (d *dialect) clock(ctx context.Context, tx *sql.Tx) (time.Time, error) {
	var text string
	if err := tx.QueryRowContext(ctx, "SELECT "+fmt.Sprintf(d.timeText, d.now)).Scan(&text); err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.DateTime, text)
}

func connectSQL(ctx context.Context, db *sql.DB) (*sql.Conn, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the database: %w (check that it runs and that the DSN is right)", err)
	}
	return conn, nil
}

// A querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRow calls scan for each row of a query of the named table.
func eachRow(ctx context.Context, db querier, table, query string, args []any, scan func(*sql.Rows) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read the table %s: %w", table, err)
		}
	}()
	result, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer result.Close()
	for result.Next() {
		if err := scan(result); err != nil {
			return err
		}
	}
	return result.Err()
}
