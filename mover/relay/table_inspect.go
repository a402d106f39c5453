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

var tableColumns = []string{"id", "task_name", "payload", "run_at", "executed", "executed_at"}

// inspectTable finds out which database this is and how the table keeps its
// times. The error is ErrInvalid if the database answers and the table is unfit.
func inspectTable(ctx context.Context, conn *sql.Conn, cfg SQLConfig) (*table, error) {
	d, types, err := inspectColumns(ctx, conn, cfg.Table, tableColumns)
	if err != nil {
		return nil, err
	}
	t := &table{dialect: d, name: textfmt.QuoteTable(cfg.Table, d.quote), payload: "payload"}
	if err := t.setZones(types["run_at"], types["executed_at"], cfg.Zone); err != nil {
		return nil, err
	}
	if t.waiting, err = t.waitingCondition(types["executed"]); err != nil {
		return nil, err
	}
	t.runAtType, t.integerID = types["run_at"], strings.Contains(types["id"], "INT")
	if t.dialect == mysqlDialect {
		if err := cmp.Or(checkSkipLocked(ctx, conn), checkEngine(ctx, conn, cfg.Table)); err != nil {
			return nil, err
		}
	} else if types["payload"] != "BYTEA" {
		t.payload, t.textPayload = "payload::text", true
	}
	return t, nil
}

// inspectColumns returns the database's dialect, and the types of a table's columns, which must
// include those wanted.
func inspectColumns(ctx context.Context, conn *sql.Conn, table string, wanted []string) (*dialect, map[string]string, error) {
	var version string
	if err := conn.QueryRowContext(ctx, "SELECT version()").Scan(&version); err != nil {
		return nil, nil, fmt.Errorf("ask the database for its version: %w", err)
	}
	d := mysqlDialect
	if strings.HasPrefix(version, "PostgreSQL") {
		d = postgresDialect
	}
	name := textfmt.QuoteTable(table, d.quote)

	query := "SELECT * FROM " + name + " LIMIT 0"
	types, err := columnTypes(conn.QueryContext(ctx, query))
	if err != nil { // a statement that the driver prepared before an ALTER TABLE fails once
		types, err = columnTypes(conn.QueryContext(ctx, query))
	}
	if err != nil {
		if conn.PingContext(ctx) != nil {
			return nil, nil, fmt.Errorf("read the table %s: %w", name, err)
		}
		return nil, nil, record.Invalid("cannot read the table %s: %v (check its name, the DSN's database and the user's rights)", name, err)
	}
	missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { _, has := types[name]; return has })
	if len(missing) > 0 {
		return nil, nil, record.Invalid("the table %s has no column %s: it needs %s", name, strings.Join(missing, ", "), strings.Join(wanted, ", "))
	}
	return d, types, nil
}

// checkUnaltered returns an error if run_at has gained or lost its time zone since the inspection.
// Such a change fails no statement, but would shift every time.
func (t *table) checkUnaltered(ctx context.Context, tx *sql.Tx) error {
	types, err := columnTypes(tx.QueryContext(ctx, "SELECT run_at FROM "+t.name+" LIMIT 0"))
	if err == nil && types["run_at"] != t.runAtType {
		err = fmt.Errorf("run_at has changed from %s to %s", t.runAtType, types["run_at"])
	}
	if err != nil {
		return fmt.Errorf("read the table %s: %w", t.name, err)
	}
	return nil
}

func columnTypes(rows *sql.Rows, err error) (map[string]string, error) {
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
func (t *table) setZones(runAtType, executedAtType string, zone *time.Location) error {
	t.runAtZone, t.executedAtZone = time.UTC, time.UTC
	for column, kind := range map[string]string{"run_at": runAtType, "executed_at": executedAtType} {
		if kind != t.zoned && kind != t.zoneless {
			return record.Invalid("%s of the table %s is %s: it must be %s or %s", column, t.name, kind, t.zoned, t.zoneless)
		}
	}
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
	var schema sql.NullString
	bare := name
	if before, after, found := strings.Cut(name, "."); found {
		schema, bare = sql.NullString{String: before, Valid: true}, after
	}
	var engine, transactions string
	err := conn.QueryRowContext(ctx, `SELECT COALESCE(t.engine, 'a view'), COALESCE(e.transactions, 'NO')
		FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
		WHERE t.table_schema = COALESCE(?, DATABASE()) AND t.table_name = ?`, schema, bare).Scan(&engine, &transactions)
	if err != nil {
		return fmt.Errorf("ask for the engine of the table %s: %w", name, err)
	}
	if transactions != "YES" {
		return record.Invalid("the table %s is %s, and may lose rows for want of transactions: it must be a table with ENGINE=InnoDB", name, engine)
	}
	return nil
}
