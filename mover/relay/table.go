package relay

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The bounds of one round, and so of how long rows are locked.
const (
	maxRows      = 500
	maxRowsBytes = 4 << 20
)

// A table runs the SQL statements for one table of tasks.
type table struct {
	*dialect
	name                   string // quoted
	payload                string // the SQL expression for the payload's bytes
	waiting                string // the SQL condition on executed that selects the rows still to run
	integerID, textPayload bool
	runAtType              string
	// The zones in which the columns appear to a session in UTC.
	runAtZone, executedAtZone *time.Location
}

type row struct {
	id, key     string // the key is the id in UTF-8
	name, runAt sql.NullString
	size        sql.Null[int] // of the payload
	payload     []byte        // nil if it is over the limit
}

// isDue returns the condition on run_at.
func (t *table) isDue(args *[]any, now time.Time) string {
	due := dueWallsAt(now, t.runAtZone)
	condition := "run_at <= " + t.bind(args, sqlTime(due.last))
	if due.exceptAfter.Before(due.exceptBefore) {
		condition += fmt.Sprintf(" AND (run_at <= %s OR run_at >= %s)", t.bind(args, sqlTime(due.exceptAfter)), t.bind(args, sqlTime(due.exceptBefore)))
	}
	return condition
}

// listQuery returns the query for the first waiting rows that meet condition. It keeps no position
// from one round to the next: ids and times commit out of order, so a watermark would skip rows.
func (t *table) listQuery(condition string, limit int) string {
	return t.toPrimary + fmt.Sprintf("SELECT id, task_name, %s AS due, octet_length(%s) FROM %s WHERE %s AND %s ORDER BY run_at, id LIMIT %d",
		fmt.Sprintf(t.timeText, "run_at"), t.payload, t.name, t.waiting, condition, limit)
}

// dueQuery returns the query that selects and locks the due rows. It skips a row that the
// application is changing, which may be about to be cancelled.
func (t *table) dueQuery(now time.Time) (query string, args []any) {
	query = t.listQuery(t.isDue(&args, now), maxRows) + " FOR UPDATE SKIP LOCKED"
	return query, args
}

// read returns as many rows of a listQuery as a round can carry, and reports
// whether there may be more. A payload over maxPayload never leaves the database.
func (t *table) read(ctx context.Context, tx *sql.Tx, maxPayload int, query string, args ...any) (rows []row, more bool, err error) {
	var wanted []row
	bytes := 0
	err = eachRow(ctx, tx, t.name, query, args, func(result *sql.Rows) error {
		var r row
		if err := result.Scan(&r.id, &r.name, &r.runAt, &r.size); err != nil || bytes >= maxRowsBytes {
			return err
		}
		rows = append(rows, r)
		if r.size.V > 0 && r.size.V <= maxPayload {
			wanted, bytes = append(wanted, r), bytes+r.size.V
		}
		return nil
	})
	if err == nil && len(wanted) > 0 {
		err = t.readPayloads(ctx, tx, rows, wanted)
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = t.convert(ctx, tx, &rows[i])
	}
	return rows, len(rows) == maxRows || bytes >= maxRowsBytes, err
}

// readPayloads gives the wanted rows their payloads.
func (t *table) readPayloads(ctx context.Context, tx *sql.Tx, rows, wanted []row) error {
	var ids []any
	query := t.toPrimary + fmt.Sprintf("SELECT id, %s FROM %s WHERE %s", t.payload, t.name, t.isOneOf(&ids, wanted))
	payloads := make(map[string][]byte, len(wanted))
	err := eachRow(ctx, tx, t.name, query, ids, func(result *sql.Rows) error {
		var r row
		err := result.Scan(&r.id, &r.payload)
		payloads[r.id] = r.payload
		return err
	})
	for i := range rows {
		rows[i].payload = payloads[rows[i].id]
	}
	return err
}

// convert puts a row's text in UTF-8.
func (t *table) convert(ctx context.Context, tx *sql.Tx, r *row) error {
	key, err := t.toUTF8(ctx, tx, []byte(r.id))
	name, nameErr := t.toUTF8(ctx, tx, []byte(r.name.String))
	r.key, r.name.String = string(key), string(name)
	if err = cmp.Or(err, nameErr); err == nil && t.textPayload {
		r.payload, err = t.toUTF8(ctx, tx, r.payload)
	}
	return err
}

func (t *table) isOneOf(args *[]any, rows []row) string {
	places := make([]string, len(rows))
	for i, r := range rows {
		places[i] = t.bind(args, t.idValue(r.id))
	}
	return "id IN (" + strings.Join(places, ", ") + ")"
}

// idValue returns an id as a query argument, and an integer id as an integer. MySQL compares text
// with numbers as floats, which cannot tell large ids apart.
func (t *table) idValue(id string) any {
	if n, err := strconv.ParseInt(id, 10, 64); err == nil && t.integerID {
		return n
	}
	if n, err := strconv.ParseUint(id, 10, 64); err == nil && t.integerID {
		return n
	}
	return id
}

// mark sets executed and executed_at in the rows.
func (t *table) mark(ctx context.Context, tx *sql.Tx, rows []row, now time.Time) error {
	var args []any
	query := t.change("UPDATE") + fmt.Sprintf("%s SET executed = true, executed_at = %s WHERE %s",
		t.name, t.bind(&args, sqlTime(wallTime(now, t.executedAtZone))), t.isOneOf(&args, rows))
	result, err := tx.ExecContext(ctx, query, args...)
	if err != nil {
		return fmt.Errorf("mark rows of the table %s: %w", t.name, err)
	}
	if n, err := result.RowsAffected(); err != nil || n != int64(len(rows)) {
		return fmt.Errorf("marking %d rows of the table %s changed %d: id must be unique, and no trigger or policy may skip a row", len(rows), t.name, n)
	}
	return nil
}

func (t *table) count(ctx context.Context, tx *sql.Tx, now time.Time) (waiting, due int, err error) {
	var args []any
	query := fmt.Sprintf("SELECT count(*), count(CASE WHEN %s THEN 1 END) FROM %s WHERE %s", t.isDue(&args, now), t.name, t.waiting)
	err = eachRow(ctx, tx, t.name, query, args, func(result *sql.Rows) error { return result.Scan(&waiting, &due) })
	return waiting, due, err
}
