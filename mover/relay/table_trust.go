package relay

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/record"
)

// This file checks that a table and its server let the relay tell which rows are still waiting.

const waitingAsText = "executed = '0'"

// waitingCondition returns the SQL condition on executed that selects the waiting rows. It checks
// the column's type, because MySQL compares any type with false, and takes both 'Y' and 'N' for
// false.
func (t *table) waitingCondition(kind string) (string, error) {
	isMySQL := t.dialect == mysqlDialect
	switch {
	case kind == "BOOL", isMySQL && (strings.HasSuffix(kind, "INT") || kind == "BIT" || kind == "DECIMAL"):
		return "executed = false", nil
	case isMySQL && (kind == "CHAR" || kind == "VARCHAR"):
		return waitingAsText, nil
	}
	return "", record.Invalid("executed of the table %s is %s: make it BOOLEAN NOT NULL DEFAULT false", t.name, kind)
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
	var values []string
	err := eachRow(ctx, db, t.name, query, args, func(rows *sql.Rows) error {
		value := sql.NullString{}
		if err := rows.Scan(&value); err != nil || value.Valid {
			values = append(values, fmt.Sprintf("%.20q", value.String))
			return err
		}
		values = append(values, "NULL")
		return nil
	})
	untrusted := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == `"0"` || value == `"1"` })
	switch {
	case err != nil:
		return err
	case len(untrusted) > 0:
		return record.Invalid("executed of the table %s holds %s, which is neither false nor true: make it BOOLEAN NOT NULL DEFAULT false", t.name, strings.Join(untrusted, " and "))
	case len(values) == 0 && t.waiting == waitingAsText:
		return record.Invalid("executed of the table %s is text, and no row shows that it holds 0 and 1: make it BOOLEAN NOT NULL DEFAULT false", t.name)
	}
	return nil
}

// checkSkipLocked refuses a MySQL or MariaDB that lacks SKIP LOCKED, and so would answer each poll
// with a syntax error.
func checkSkipLocked(ctx context.Context, conn *sql.Conn) error {
	var version string
	if err := conn.QueryRowContext(ctx, "SELECT version()").Scan(&version); err != nil {
		return fmt.Errorf("ask the database for its version: %w", err)
	}
	found, least := make([]int, 2), []int{8, 0}
	if strings.Contains(version, "MariaDB") {
		least = []int{10, 6}
	}
	if _, err := fmt.Sscanf(strings.TrimPrefix(version, "5.5.5-"), "%d.%d", &found[0], &found[1]); err == nil && slices.Compare(found, least) < 0 {
		return record.Invalid("the database's version is %.40q, which has no SKIP LOCKED: the relay needs MySQL 8.0 or MariaDB 10.6", version)
	}
	return nil
}
