package relay

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/record"
)

// reconnectEvery is how soon a relay finds a new primary behind the DSN's address, if the old one
// goes on answering.
const reconnectEvery = 5 * time.Second

// A database is the connections of one relay. It is not safe for concurrent use.
type database struct {
	*sql.DB
	reconnected time.Time
}

func newDatabase(db *sql.DB) (*database, error) {
	if db == nil {
		return nil, record.Invalid("the database is nil: pass one from sql.Open")
	}
	return &database{DB: db, reconnected: time.Now()}, nil
}

// borrow calls use with a connection. After an error, and otherwise every reconnectEvery, it closes
// the connection instead of returning it to the pool, so that the next connection leads to
// whichever server is primary.
func (db *database) borrow(ctx context.Context, use func(*sql.Conn) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("cannot connect to the database: %w (check that it runs and that the DSN is right)", err)
	}
	defer conn.Close()
	err = use(conn)
	if err != nil && !errors.Is(err, record.ErrInvalid) || time.Since(db.reconnected) >= reconnectEvery {
		discard(conn)
		db.reconnected = time.Now()
	}
	return err
}

// discard keeps a connection out of the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// A querier is a connection or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// queryAll returns all rows of a query of the named table. columns returns where in a T each of a
// row's columns goes.
func queryAll[T any](ctx context.Context, db querier, table, query string, args []any, columns func(*T) []any) ([]T, error) {
	result, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, errReading(table, err)
	}
	defer result.Close()
	var (
		rows []T
		row  T
	)
	for into := columns(&row); result.Next(); {
		if err := result.Scan(into...); err != nil {
			return nil, errReading(table, err)
		}
		rows = append(rows, row)
	}
	if err := result.Err(); err != nil {
		return nil, errReading(table, err)
	}
	return rows, nil
}

func oneColumn[T any](value *T) []any { return []any{value} }

func errReading(table string, err error) error {
	return fmt.Errorf("read the table %s: %w", table, err)
}

// A dialect is what differs between the databases.
//
// Times travel as Unix µs, or as text in a session that is set to UTC. So the zones of server,
// connection, driver and host play no part.
type dialect struct {
	quote           string // around an identifier
	zoned, zoneless string // the column types for a time with and without a zone, as drivers name them
	toPrimary       string // begins a query that a proxy must not send to a replica

	// SQL expressions.
	nowMicros, database string
	server, isReplica   string
	// lastID is a query for roughly the highest id so far, with the table as its parameter. It may
	// give NULL.
	lastID string

	// Formats for fmt.Sprintf.
	timeText  string // turns a time into text
	micros    string // turns a zoned column into Unix µs, or NULL if it has no usable time
	digest    string // hashes text, in hex
	unguarded string // takes UPDATE or DELETE, and keeps sql_safe_updates from refusing it
}

var (
	mysqlDialect = &dialect{
		quote: "`", zoned: "TIMESTAMP", zoneless: "DATETIME",
		timeText: "CAST(%s AS CHAR)", digest: "SHA2(%s, 256)",
		micros:    "NULLIF(CAST(UNIX_TIMESTAMP(%s) * 1000000 AS SIGNED), 0)",
		nowMicros: "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))", database: "DATABASE()",
		// A UUID ends with the host's network address.
		server: "CONCAT_WS(' ', @@hostname, @@port, @@server_id, RIGHT(UUID(), 12))", isReplica: "CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF')",
		lastID: "SELECT MAX(auto_increment) FROM information_schema.tables WHERE " +
			"REPLACE(?, '`', '') IN (CONCAT(table_schema, '.', table_name), IF(table_schema = DATABASE(), table_name, NULL))",
		unguarded: "/*M! SET STATEMENT sql_safe_updates = 0 FOR */ %s /*+ SET_VAR(sql_safe_updates = 0) */ ",
	}
	postgresDialect = &dialect{
		quote: `"`, zoned: "TIMESTAMPTZ", zoneless: "TIMESTAMP",
		timeText: "to_char(%s, 'YYYY-MM-DD HH24:MI:SS.US')", digest: "encode(sha256(convert_to(%s, getdatabaseencoding())), 'hex')",
		micros:    "CASE WHEN %[1]s > 'epoch' AND %[1]s < '9999-01-01' THEN (extract(epoch FROM %[1]s) * 1000000)::bigint END",
		nowMicros: "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint", database: "current_database()",
		server: "concat(extract(epoch FROM pg_postmaster_start_time()), ' ', current_setting('port'))", isReplica: "pg_is_in_recovery()",
		lastID:    "SELECT max(last_value) FROM pg_sequences WHERE format('%I.%I', schemaname, sequencename) = pg_get_serial_sequence($1, 'id')",
		toPrimary: "/*NO LOAD BALANCE*/ ", unguarded: "%s ",
	}
)

func sqlTime(wall time.Time) string { return wall.Format("2006-01-02 15:04:05.000000") }

// bind adds a value to a statement's args, and returns its placeholder.
func (d *dialect) bind(args *[]any, value any) string {
	*args = append(*args, value)
	if d == postgresDialect {
		return "$" + strconv.Itoa(len(*args))
	}
	return "?"
}

// transact calls do in a transaction, with the database's time, and commits
// unless do fails. The database ends a transaction that is silent for maxIdle.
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
	var now int64
	if err := tx.QueryRowContext(ctx, d.toPrimary+"SELECT "+d.nowMicros).Scan(&now); err != nil {
		return fmt.Errorf("read the database's clock: %w", err)
	}
	if err := do(tx, time.UnixMicro(now).UTC()); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// askPrimary returns an id that is unique to the running database server, and the server's time. It
// fails for a replica.
func (d *dialect) askPrimary(ctx context.Context, db querier) (server string, now time.Time, err error) {
	var (
		isReplica bool
		micros    int64
	)
	query := fmt.Sprintf("%sSELECT %s, %s, %s", d.toPrimary, d.server, d.isReplica, d.nowMicros)
	if err := db.QueryRowContext(ctx, query).Scan(&server, &isReplica, &micros); err != nil {
		return "", now, fmt.Errorf("ask the database whether it is the primary: %w", err)
	}
	if isReplica {
		return "", now, errors.New("the database is a replica or read-only, and may show rows that have been relayed: " +
			"the DSN must lead to the primary alone")
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(server))), time.UnixMicro(micros), nil
}

// toUTF8 converts text that PostgreSQL has given in its own encoding. Valid UTF-8 is returned
// unchanged, since a writer that names no encoding stores its bytes as they are. Text that the
// server cannot convert is returned unchanged too.
func (d *dialect) toUTF8(ctx context.Context, db querier, text []byte) (_ []byte, err error) {
	if d != postgresDialect || utf8.Valid(text) {
		return text, nil
	}
	_, inTransaction := db.(*sql.Tx) // a failed query would abort the transaction
	if inTransaction {
		if _, err := db.ExecContext(ctx, "SAVEPOINT dueq"); err != nil {
			return nil, err
		}
	}
	converted := text
	err = db.QueryRowContext(ctx, d.toPrimary+"SELECT convert($1::bytea, pg_client_encoding(), 'UTF8')", text).Scan(&converted)
	var refusal interface{ SQLState() string }
	if errors.As(err, &refusal) && strings.HasPrefix(refusal.SQLState(), "22") { // a data exception
		err = nil
	}
	if inTransaction && err == nil {
		_, err = db.ExecContext(ctx, "ROLLBACK TO SAVEPOINT dueq")
	}
	return converted, err
}
