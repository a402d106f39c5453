package relay

import (
	"context"
	"database/sql"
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
	timeText            string // a format for the SQL that turns a time into text
	micros              string // a format for the SQL that turns a zoned column into Unix µs, or NULL if the column has no usable time
	digest              string // a format for the SQL that hashes text, in hex
	nowMicros, database string
	server, isReplica   string
	// lastID is a query for roughly the highest id so far, with the table as its parameter. It may
	// give NULL.
	lastID string

	toPrimary string // begins a query that a proxy must not send to a replica
	unguarded string // a format that takes UPDATE or DELETE, and keeps sql_safe_updates from refusing it
}

var (
	mysqlDialect = &dialect{
		quote: "`", zoned: "TIMESTAMP", zoneless: "DATETIME",
		now: "NOW(6)", timeText: "CAST(%s AS CHAR)", digest: "SHA2(%s, 256)",
		micros:    "NULLIF(CAST(UNIX_TIMESTAMP(%s) * 1000000 AS SIGNED), 0)",
		nowMicros: "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))", database: "DATABASE()",
		// A UUID ends with the host's network address.
		server: "CONCAT_WS(' ', @@hostname, @@port, @@server_id, RIGHT(UUID(), 12))", isReplica: "CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF')",
		lastID: "SELECT MAX(auto_increment) FROM information_schema.tables WHERE " +
			"REPLACE(?, '`', '') IN (CONCAT(table_schema, '.', table_name), IF(table_schema = DATABASE(), table_name, NULL))",
		unguarded: "/*M! SET STATEMENT sql_safe_updates = 0 FOR */ %s /*+ SET_VAR(sql_safe_updates = 0) */ ",
	}
	postgresDialect = &dialect{
		quote: `"`, numbered: true, zoned: "TIMESTAMPTZ", zoneless: "TIMESTAMP",
		now: "clock_timestamp()", timeText: "to_char(%s, 'YYYY-MM-DD HH24:MI:SS.US')", digest: "encode(sha256(convert_to(%s, getdatabaseencoding())), 'hex')",
		micros:    "CASE WHEN %[1]s > 'epoch' AND %[1]s < '9999-01-01' THEN (extract(epoch FROM %[1]s) * 1000000)::bigint END",
		nowMicros: "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint", database: "current_database()",
		server: "concat(extract(epoch FROM pg_postmaster_start_time()), ' ', current_setting('port'))", isReplica: "pg_is_in_recovery()",
		lastID:    "SELECT max(last_value) FROM pg_sequences WHERE format('%I.%I', schemaname, sequencename) = pg_get_serial_sequence($1, 'id')",
		toPrimary: "/*NO LOAD BALANCE*/ ", unguarded: "%s ",
	}
)

// change begins an UPDATE or a DELETE.
func (d *dialect) change(verb string) string { return fmt.Sprintf(d.unguarded, verb) }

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
func (d *dialect) transact(ctx context.Context, conn *sql.Conn, maxIdle time.Duration, do func(tx *sql.Tx, now time.Time) error) error {
	seconds := int(min(maxIdle, time.Hour).Seconds()) + 1
	if d == mysqlDialect { // MySQL has no settings that end with the transaction
		if _, err := conn.ExecContext(ctx, fmt.Sprintf(
			"SET @dueq_zone = @@time_zone, @dueq_wait = @@wait_timeout, time_zone = '+00:00', wait_timeout = %d", seconds)); err != nil {
			return fmt.Errorf("set up the database session: %w", err)
		}
		defer func() {
			if _, err := conn.ExecContext(ctx, "SET time_zone = @dueq_zone, wait_timeout = @dueq_wait"); err != nil {
				discard(conn)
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
			d.toPrimary+"SELECT set_config('TimeZone', 'UTC', true), set_config('idle_in_transaction_session_timeout', '%ds', true)", seconds)); err != nil {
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
	if err := tx.QueryRowContext(ctx, d.toPrimary+"SELECT "+fmt.Sprintf(d.timeText, d.now)).Scan(&text); err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.DateTime, text)
}
