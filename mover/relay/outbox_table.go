package relay

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// refusedOp is the op given to a row that is too large to store as a dead job. The row stays in the
// table, and is not read again.
const refusedOp = "refused"

// smallJob is the largest job, in bytes, that the first query for its row returns. Larger jobs take
// a second query.
const smallJob = maxRowsBytes / maxRows

// An outboxTable runs the SQL statements for one outbox. Each statement stands alone, so none needs
// a session.
type outboxTable struct {
	schema
	databaseName string
	maxJob       int // the most bytes of a job that are read
}

type outboxRow struct {
	id            int64
	op            string
	created       time.Time     // on the database's clock; zero if it has no usable time
	createdMicros sql.NullInt64 // created, as it was read
	size          int
	job           []byte
	tooLarge      bool // so job was not read
	// digest is a hash of all the row's columns. An id alone does not identify a row, since ids are
	// reused after a TRUNCATE.
	digest string
}

// inspectOutbox checks an outbox's table. The error is ErrInvalid if the database answers and the
// table is unfit.
func inspectOutbox(ctx context.Context, conn *sql.Conn, name string, maxJob int) (*outboxTable, error) {
	s, err := inspectSchema(ctx, conn, name, "id", "op", "job", "created_at")
	if err == nil && (!s.hasIntegerID() || !strings.Contains(s.types["job"], "TEXT") || s.types["created_at"] != s.zoned) {
		err = record.Invalid("the table %s has id %s, job %s and created_at %s: they must be an integer, TEXT and %s",
			name, s.types["id"], s.types["job"], s.types["created_at"], s.zoned)
	}
	if err == nil && s.dialect == mysqlDialect {
		err = cmp.Or(checkEngine(ctx, conn, name), checkSession(ctx, conn))
	}
	if errors.Is(err, record.ErrInvalid) {
		return nil, fmt.Errorf("%w; `dueq relay outbox --print-ddl` gives the table", err)
	} else if err != nil {
		return nil, err
	}
	t := &outboxTable{schema: s, maxJob: maxJob}
	return t, conn.QueryRowContext(ctx, "SELECT COALESCE("+s.database+", '')").Scan(&t.databaseName)
}

// checkSession refuses MySQL settings under which a lone statement would see rows that are not
// committed, or never commit.
func checkSession(ctx context.Context, conn *sql.Conn) error {
	type variable struct{ name, value string }
	query := "SHOW VARIABLES WHERE Variable_name IN ('autocommit', 'tx_isolation', 'transaction_isolation')"
	variables, err := queryAll(ctx, conn, "of variables", query, nil, func(v *variable) []any { return []any{&v.name, &v.value} })
	for _, v := range variables {
		if v.value == "OFF" || v.value == "READ-UNCOMMITTED" {
			err = record.Invalid("the database session has %s %s: set it in the forwarder's DSN, to commit each statement and read only what is committed", v.name, v.value)
		}
	}
	return err
}

const isPending = "(op IS NULL OR op <> '" + refusedOp + "')"

// ids returns the first ids above the given one, of rows that are committed.
func (t *outboxTable) ids(ctx context.Context, conn *sql.Conn, above int64, limit int) ([]int64, error) {
	query := fmt.Sprintf("%sSELECT id FROM %s WHERE id > %d AND %s ORDER BY id LIMIT %d", t.toPrimary, t.name, above, isPending, limit)
	return queryAll(ctx, conn, t.name, query, nil, oneColumn[int64])
}

// digestOf returns the SQL expression for a row's digest. The digest leaves out a job of over
// maxJob bytes.
func (t *outboxTable) digestOf(maxJob int) string {
	return fmt.Sprintf(t.digest, fmt.Sprintf("CONCAT_WS(' ', id, %s, op, octet_length(job), CASE WHEN octet_length(job) <= %d THEN job END)",
		fmt.Sprintf(t.micros, "created_at"), maxJob))
}

// read returns the rows that have the given ids, as many as a round can carry. covered is how many
// of the ids it dealt with, including ids whose rows have gone: another forwarder has taken those
// rows, or the application has deleted them. A job over maxJob bytes never leaves the database.
func (t *outboxTable) read(ctx context.Context, conn *sql.Conn, ids []int64) (rows []outboxRow, covered int, err error) {
	rows, err = t.readUpTo(ctx, conn, ids, smallJob)
	var large []int64
	covered = len(ids)
	for i, bytes := 0, 0; i < len(rows); i++ {
		if bytes >= maxRowsBytes {
			covered, rows = slices.Index(ids, rows[i].id), rows[:i]
		} else if rows[i].tooLarge && rows[i].size <= t.maxJob {
			large, bytes = append(large, rows[i].id), bytes+rows[i].size
		}
	}
	if err == nil && len(large) > 0 {
		var whole []outboxRow
		whole, err = t.readUpTo(ctx, conn, large, t.maxJob)
		rows = append(slices.DeleteFunc(rows, func(r outboxRow) bool { return slices.Contains(large, r.id) }), whole...)
		slices.SortFunc(rows, func(a, b outboxRow) int { return cmp.Compare(a.id, b.id) })
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		rows[i].job, err = t.toUTF8(ctx, conn, rows[i].job)
	}
	return rows, covered, err
}

// readUpTo reads rows, but leaves out each job of over maxJob bytes.
func (t *outboxTable) readUpTo(ctx context.Context, conn *sql.Conn, ids []int64, maxJob int) (rows []outboxRow, err error) {
	query := fmt.Sprintf(`%sSELECT id, COALESCE(op, ''), %s, COALESCE(octet_length(job), 0), CASE WHEN octet_length(job) <= %d THEN job END, %s
		FROM %s WHERE %s AND %s ORDER BY id`, t.toPrimary, fmt.Sprintf(t.micros, "created_at"), maxJob, t.digestOf(maxJob), t.name, isAmong(ids), isPending)
	rows, err = queryAll(ctx, conn, t.name, query, nil, func(r *outboxRow) []any {
		return []any{&r.id, &r.op, &r.createdMicros, &r.size, &r.job, &r.digest}
	})
	for i := range rows {
		r := &rows[i]
		if r.tooLarge = r.size > maxJob; r.createdMicros.Valid {
			r.created = time.UnixMicro(r.createdMicros.Int64)
		}
	}
	return rows, err
}

func joinIDs(ids []int64, separator string) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.FormatInt(id, 10)
	}
	return strings.Join(texts, separator)
}

func isAmong(ids []int64) string { return "id IN (" + joinIDs(ids, ",") + ")" }

// remove deletes rows that have been applied. A row that was too large to read gets refusedOp
// instead, since its bytes are stored nowhere else.
func (t *outboxTable) remove(ctx context.Context, conn *sql.Conn, rows []outboxRow) error {
	if err := t.removeSome(ctx, conn, rows, false); err != nil {
		return err
	}
	return t.removeSome(ctx, conn, rows, true)
}

// removeSome removes either the rows that were too large, or the others. It leaves a row that has
// changed since it was read.
func (t *outboxTable) removeSome(ctx context.Context, conn *sql.Conn, rows []outboxRow, tooLarge bool) error {
	var (
		ids     []int64
		digests []string
	)
	for i := range rows {
		if rows[i].tooLarge == tooLarge {
			ids, digests = append(ids, rows[i].id), append(digests, rows[i].digest)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	isUnchanged := t.digestOf(t.maxJob) + " IN ('" + strings.Join(digests, "','") + "')"
	from, target, where := t.name, "", isAmong(ids)+" AND "+isUnchanged
	if t.dialect == mysqlDialect {
		// The join makes MySQL look up each row by its id. For "id IN" it may scan the table, even with
		// FORCE INDEX, and it then waits for every row that an open transaction has inserted.
		from = fmt.Sprintf("(SELECT %s AS wanted) AS ids STRAIGHT_JOIN %s FORCE INDEX (PRIMARY) ON id = ids.wanted", joinIDs(ids, " AS wanted UNION ALL SELECT "), t.name)
		target, where = t.name, isUnchanged
	}
	statement := fmt.Sprintf(t.unguarded, "DELETE") + target + " FROM " + from + " WHERE " + where
	if tooLarge {
		statement = fmt.Sprintf(t.unguarded, "UPDATE") + from + " SET op = '" + refusedOp + "' WHERE " + where
	}
	result, err := conn.ExecContext(ctx, statement)
	if err != nil {
		return fmt.Errorf("remove rows from the table %s: %w", t.name, err)
	}
	if n, err := result.RowsAffected(); err == nil && n == int64(len(ids)) {
		return nil
	}
	// Another forwarder may have removed the missing rows. If a trigger or a policy keeps rows in
	// the table, their marks must stay.
	query := fmt.Sprintf("%sSELECT id FROM %s WHERE %s AND %s LIMIT 1", t.toPrimary, t.name, isAmong(ids), isUnchanged)
	left, err := queryAll(ctx, conn, t.name, query, nil, oneColumn[int64])
	if len(left) > 0 {
		return errReading(t.name, errors.New("rows are still there after their removal: no trigger or policy may skip one"))
	}
	return err
}
