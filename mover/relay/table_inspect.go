package relay

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
)

// A schema is what an inspection found out about a table of tasks or an outbox.
type schema struct {
	*dialect
	version string            // of the database server
	name    string            // quoted
	types   map[string]string // of the columns, by their names in lower case
}

func (s *schema) hasIntegerID() bool { return strings.Contains(s.types["id"], "INT") }

// inspectSchema finds out which database this is, and checks that the table has the given columns.
func inspectSchema(ctx context.Context, conn *sql.Conn, table string, columns ...string) (s schema, err error) {
	if err := conn.QueryRowContext(ctx, "SELECT version()").Scan(&s.version); err != nil {
		return s, fmt.Errorf("ask the database for its version: %w", err)
	}
	s.dialect = mysqlDialect
	if strings.HasPrefix(s.version, "PostgreSQL") {
		s.dialect = postgresDialect
	}
	s.name = textfmt.QuoteTable(table, s.quote)

	query := "SELECT * FROM " + s.name + " LIMIT 0"
	s.types, err = columnTypes(ctx, conn, query)
	if err != nil { // a statement that the driver prepared before an ALTER TABLE fails once
		s.types, err = columnTypes(ctx, conn, query)
	}
	if err != nil {
		if conn.PingContext(ctx) != nil {
			return s, errReading(s.name, err)
		}
		return s, record.Invalid("cannot read the table %s: %v (check its name, the DSN's database and the user's rights)", s.name, err)
	}
	missing := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { _, has := s.types[name]; return has })
	if len(missing) > 0 {
		return s, record.Invalid("the table %s has no column %s: it needs %s", s.name, strings.Join(missing, ", "), strings.Join(columns, ", "))
	}
	return s, nil
}

const (
	payloadAsText = "payload::text"  // a table's payload in PostgreSQL, unless the column is BYTEA
	waitingAsText = "executed = '0'" // a table's waiting in MySQL, if the column is text
)

// inspectTable checks a table of tasks, and finds out how it keeps its times. The error is
// ErrInvalid if the database answers and the table is unfit.
func inspectTable(ctx context.Context, conn *sql.Conn, cfg SQLConfig) (*table, error) {
	s, err := inspectSchema(ctx, conn, cfg.Table, "id", "task_name", "payload", "run_at", "executed", "executed_at")
	if err != nil {
		return nil, err
	}
	t := &table{schema: s, payload: "payload"}
	if err := cmp.Or(t.setZones(cfg.Zone), t.setWaiting()); err != nil {
		return nil, err
	}
	if t.dialect == mysqlDialect {
		if err := cmp.Or(checkSkipLocked(t.version), checkEngine(ctx, conn, cfg.Table)); err != nil {
			return nil, err
		}
	} else if t.types["payload"] != "BYTEA" {
		t.payload = payloadAsText
	}
	return t, nil
}

// checkUnaltered returns an error if run_at has gained or lost its time zone since the inspection.
// Such a change fails no statement, but would shift every time.
func (t *table) checkUnaltered(ctx context.Context, tx *sql.Tx) error {
	types, err := columnTypes(ctx, tx, "SELECT run_at FROM "+t.name+" LIMIT 0")
	if err != nil {
		return errReading(t.name, err)
	}
	if was, is := t.types["run_at"], types["run_at"]; was != is {
		return errReading(t.name, fmt.Errorf("run_at has changed from %s to %s", was, is))
	}
	return nil
}

func columnTypes(ctx context.Context, db querier, query string) (map[string]string, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	types := map[string]string{}
	for _, c := range columns {
		types[strings.ToLower(c.Name())] = c.DatabaseTypeName()
	}
	return types, cmp.Or(err, rows.Err())
}

// setZones sets the time zones of run_at and executed_at. It never guesses a zone for run_at: a
// wrong zone would run every job hours early or late.
func (t *table) setZones(zone *time.Location) error {
	for _, column := range []string{"run_at", "executed_at"} {
		if kind := t.types[column]; kind != t.zoned && kind != t.zoneless {
			return record.Invalid("%s of the table %s is %s: it must be %s or %s", column, t.name, kind, t.zoned, t.zoneless)
		}
	}
	t.runAtZone, t.executedAtZone = time.UTC, time.UTC
	runAtType, executedAtType := t.types["run_at"], t.types["executed_at"]
	switch {
	case zone == nil && runAtType == t.zoneless:
		return record.Invalid("run_at of the table %s is %s, which holds no time zone: give the zone that the application writes it in (--zone), such as UTC or Europe/Berlin", t.name, runAtType)
	case zone == nil:
		return nil
	case runAtType == t.zoned && executedAtType == t.zoned:
		return record.Invalid("run_at of the table %s is %s, which means the same instant in every time zone: leave out the zone (--zone)", t.name, runAtType)
	}
	if runAtType == t.zoneless {
		t.runAtZone = zone
	}
	if executedAtType == t.zoneless {
		t.executedAtZone = zone
	}
	return nil
}

// checkEngine refuses a MySQL table that cannot roll back: its rows would stay set to executed even
// when their jobs were not stored.
func checkEngine(ctx context.Context, conn *sql.Conn, name string) error {
	var database sql.NullString
	bare := name
	if before, after, found := strings.Cut(name, "."); found {
		database, bare = sql.NullString{String: before, Valid: true}, after
	}
	var engine, transactions string
	err := conn.QueryRowContext(ctx, `SELECT COALESCE(t.engine, 'a view'), COALESCE(e.transactions, 'NO')
		FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
		WHERE t.table_schema = COALESCE(?, DATABASE()) AND t.table_name = ?`, database, bare).Scan(&engine, &transactions)
	if err != nil {
		return fmt.Errorf("ask for the engine of the table %s: %w", name, err)
	}
	if transactions != "YES" {
		return record.Invalid("the table %s is %s, and may lose rows for want of transactions: it must be a table with ENGINE=InnoDB", name, engine)
	}
	return nil
}

// setWaiting sets the SQL condition on executed that selects the waiting rows. It checks the
// column's type, because MySQL compares any type with false, and takes both 'Y' and 'N' for false.
func (t *table) setWaiting() error {
	switch kind, isMySQL := t.types["executed"], t.dialect == mysqlDialect; {
	case kind == "BOOL", isMySQL && (strings.HasSuffix(kind, "INT") || kind == "BIT" || kind == "DECIMAL"):
		t.waiting = "executed = false"
	case isMySQL && (kind == "CHAR" || kind == "VARCHAR"):
		t.waiting = waitingAsText
	default:
		return record.Invalid("executed of the table %s is %s: make it BOOLEAN NOT NULL DEFAULT false", t.name, kind)
	}
	return nil
}

// checkValues refuses a table whose rows do not say whether they have run.
func (t *table) checkValues(ctx context.Context, db querier) error {
	// Without an index this query reads the whole table, so a column that cannot be NULL is not
	// searched.
	query, args := "SELECT DISTINCT executed FROM "+t.name+" LIMIT 4", []any(nil)
	if t.dialect == postgresDialect {
		query, args = "SELECT executed FROM "+t.name+" WHERE executed IS NULL AND (SELECT NOT attnotnull FROM pg_attribute "+
			"WHERE attrelid = $1::text::regclass AND attname = 'executed') LIMIT 1", []any{t.name}
	} else if t.waiting != waitingAsText {
		query = "SELECT executed FROM " + t.name + " WHERE executed IS NULL LIMIT 1"
	}
	values, err := queryAll(ctx, db, t.name, query, args, oneColumn[sql.NullString])
	var unfit []string
	for _, value := range values {
		if !value.Valid {
			unfit = append(unfit, "NULL")
		} else if value.String != "0" && value.String != "1" {
			unfit = append(unfit, fmt.Sprintf("%.20q", value.String))
		}
	}
	switch {
	case err != nil:
		return err
	case len(unfit) > 0:
		return record.Invalid("executed of the table %s holds %s, which is neither false nor true: make it BOOLEAN NOT NULL DEFAULT false", t.name, strings.Join(unfit, " and "))
	case len(values) == 0 && t.waiting == waitingAsText:
		return record.Invalid("executed of the table %s is text, and no row shows that it holds 0 and 1: make it BOOLEAN NOT NULL DEFAULT false", t.name)
	}
	return nil
}

// checkSkipLocked refuses a MySQL or MariaDB that lacks SKIP LOCKED, and so would answer each poll
// with a syntax error.
func checkSkipLocked(version string) error {
	found, least := make([]int, 2), []int{8, 0}
	if strings.Contains(version, "MariaDB") {
		least = []int{10, 6}
	}
	if _, err := fmt.Sscanf(strings.TrimPrefix(version, "5.5.5-"), "%d.%d", &found[0], &found[1]); err == nil && slices.Compare(found, least) < 0 {
		return record.Invalid("the database's version is %.40q, which has no SKIP LOCKED: the relay needs MySQL 8.0 or MariaDB 10.6", version)
	}
	return nil
}
