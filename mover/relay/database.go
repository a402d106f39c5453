package relay

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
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

// borrow calls use with a connection. After an error, and otherwise every reconnectEvery, it closes
// the connection instead of returning it to the pool, so that the next connection leads to
// whichever server is primary.
func (db *database) borrow(ctx context.Context, use func(*sql.Conn) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("cannot connect to the database: %w (check that it runs and that the DSN is right)", err)
	}
	defer conn.Close()
	if db.reconnected.IsZero() {
		db.reconnected = time.Now()
	}
	if err = use(conn); err != nil && !errors.Is(err, record.ErrInvalid) || time.Since(db.reconnected) >= reconnectEvery {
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

var errReplica = errors.New("the database is a replica or read-only, and may show rows that have been relayed: the DSN must lead to the primary alone")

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
		return "", now, errReplica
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
	if errors.As(err, &refusal) && strings.HasPrefix(refusal.SQLState(), "22") { // the data is at fault
		err = nil
	}
	if inTransaction && err == nil {
		_, err = db.ExecContext(ctx, "ROLLBACK TO SAVEPOINT dueq")
	}
	return converted, err
}
