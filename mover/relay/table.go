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
	schema
	payload string // the SQL expression for the payload's bytes
	waiting string // the SQL condition on executed that selects the rows still to run
	// The zones in which the columns appear to a session in UTC.
	runAtZone, executedAtZone *time.Location
}

type row struct {
	id, key     string // the key is the id in UTF-8
	name, runAt sql.NullString
	size        sql.Null[int] // of the payload
	payload     []byte        // nil if it is over the limit
}

// isDue returns the SQL condition on run_at that selects the rows whose laterInstant is not after
// now, and adds its times to args.
func (t *table) isDue(args *[]any, now time.Time) string {
	zone := t.runAtZone
	lastChange, nextChange := now.In(zone).ZoneBounds()
	last := wallTime(now, zone)
	// Just before clocks go back, the times that will repeat are not due until the second time.
	if repeated := wallTime(nextChange, zone); nextChange.After(now) && !last.Before(repeated) {
		last = repeated.Add(-time.Microsecond)
	}
	condition := "run_at <= " + t.bind(args, sqlTime(last))

	// Just after clocks went forward, the times that were skipped fall due by the old clock.
	oldClock, skippedTo := now.UTC().Add(offsetAt(lastChange.Add(-time.Second), zone)), wallTime(lastChange, zone)
	if !lastChange.IsZero() && oldClock.Before(skippedTo) {
		condition += fmt.Sprintf(" AND (run_at <= %s OR run_at >= %s)", t.bind(args, sqlTime(oldClock)), t.bind(args, sqlTime(skippedTo)))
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
	rows, err = queryAll(ctx, tx, t.name, query, args, func(r *row) []any { return []any{&r.id, &r.name, &r.runAt, &r.size} })
	var wanted []row // the rows whose payloads are to be read
	n, bytes := 0, 0
	for ; n < len(rows) && bytes < maxRowsBytes; n++ {
		if size := rows[n].size.V; size > 0 && size <= maxPayload {
			wanted, bytes = append(wanted, rows[n]), bytes+size
		}
	}
	rows = rows[:n]
	if len(wanted) > 0 {
		err = t.readPayloads(ctx, tx, rows, wanted)
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = t.convert(ctx, tx, &rows[i])
	}
	return rows, len(rows) == maxRows || bytes >= maxRowsBytes, err
}

// readPayloads reads the payloads of the wanted rows, and puts them in rows.
func (t *table) readPayloads(ctx context.Context, tx *sql.Tx, rows, wanted []row) error {
	var ids []any
	query := t.toPrimary + fmt.Sprintf("SELECT id, %s FROM %s WHERE %s", t.payload, t.name, t.isOneOf(&ids, wanted))
	found, err := queryAll(ctx, tx, t.name, query, ids, func(r *row) []any { return []any{&r.id, &r.payload} })
	payloads := make(map[string][]byte, len(found))
	for _, r := range found {
		payloads[r.id] = r.payload
	}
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
	if err = cmp.Or(err, nameErr); err == nil && t.payload == payloadAsText {
		r.payload, err = t.toUTF8(ctx, tx, r.payload)
	}
	return err
}

// isOneOf returns the SQL condition that selects the rows, and adds their ids to args.
func (t *table) isOneOf(args *[]any, rows []row) string {
	placeholders := make([]string, len(rows))
	for i, r := range rows {
		placeholders[i] = t.bind(args, t.idValue(r.id))
	}
	return "id IN (" + strings.Join(placeholders, ", ") + ")"
}

// idValue returns an id as a query argument, and an integer id as an integer. MySQL compares text
// with numbers as floats, which cannot tell large ids apart.
func (t *table) idValue(id string) any {
	if n, err := strconv.ParseInt(id, 10, 64); err == nil && t.hasIntegerID() {
		return n
	}
	if n, err := strconv.ParseUint(id, 10, 64); err == nil && t.hasIntegerID() {
		return n
	}
	return id
}

// setExecuted sets executed and executed_at in the rows.
func (t *table) setExecuted(ctx context.Context, tx *sql.Tx, rows []row, now time.Time) error {
	var args []any
	query := fmt.Sprintf(t.unguarded, "UPDATE") + fmt.Sprintf("%s SET executed = true, executed_at = %s WHERE %s",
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
	if err := tx.QueryRowContext(ctx, query, args...).Scan(&waiting, &due); err != nil {
		return 0, 0, errReading(t.name, err)
	}
	return waiting, due, nil
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// wallTime returns what a clock in a zone shows at t, kept in a time.Time as if it were UTC.
func wallTime(t time.Time, zone *time.Location) time.Time { return t.UTC().Add(offsetAt(t, zone)) }

// laterInstant returns the instant of a wall time. A wall time that a clock change repeats or
// skips has two possible instants. laterInstant returns the later, so that no job runs early.
func laterInstant(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour
	if after := wall.Add(-offsetAt(wall.Add(day), zone)); wallTime(after, zone).Equal(wall) {
		return after
	}
	return wall.Add(-offsetAt(wall.Add(-day), zone))
}
