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
	"github.com/dueq-go/dueq/internal/textfmt"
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
	*dialect
	name string // quoted
}

type outboxRow struct {
	id       int64
	op       string
	created  time.Time // on the database's clock; zero if it has no usable time
	size     int
	job      []byte
	tooLarge bool // so job was not read
	// digest is a hash of all the row's columns. An id alone does not identify a row, since ids are
	// reused after a TRUNCATE.
	digest string
}

// inspectOutbox checks an outbox's table, and returns it with the name of the database. The error
// is ErrInvalid if the database answers and the table is unfit.
func inspectOutbox(ctx context.Context, conn *sql.Conn, name string) (t *outboxTable, database string, err error) {
	d, types, err := inspectColumns(ctx, conn, name, []string{"id", "op", "job", "created_at"})
	if err == nil && (!strings.Contains(types["id"], "INT") || !strings.Contains(types["job"], "TEXT") || types["created_at"] != d.zoned) {
		err = record.Invalid("the table %s has id %s, job %s and created_at %s: they must be an integer, TEXT and %s", name, types["id"], types["job"], types["created_at"], d.zoned)
	}
	if err == nil && d == mysqlDialect {
		err = cmp.Or(checkEngine(ctx, conn, name), checkSession(ctx, conn))
	}
	if errors.Is(err, record.ErrInvalid) {
		return nil, "", fmt.Errorf("%w; `dueq relay outbox --print-ddl` gives the table", err)
	}
	if err == nil {
		err = conn.QueryRowContext(ctx, "SELECT COALESCE("+d.database+", '')").Scan(&database)
	}
	if err != nil {
		return nil, "", err
	}
	return &outboxTable{dialect: d, name: textfmt.QuoteTable(name, d.quote)}, database, nil
}

// checkSession refuses MySQL settings under which a lone statement would see rows that are not
// committed, or never commit.
func checkSession(ctx context.Context, conn *sql.Conn) error {
	var unfit error
	query := "SHOW VARIABLES WHERE Variable_name IN ('autocommit', 'tx_isolation', 'transaction_isolation')"
	err := eachRow(ctx, conn, "of variables", query, nil, func(result *sql.Rows) error {
		var name, value string
		err := result.Scan(&name, &value)
		if value == "OFF" || value == "READ-UNCOMMITTED" {
			unfit = record.Invalid("the database session has %s %s: set it in the forwarder's DSN, to commit each statement and read only what is committed", name, value)
		}
		return err
	})
	return cmp.Or(err, unfit)
}

const isPending = "(op IS NULL OR op <> '" + refusedOp + "')"

// ids returns the first ids above the given one, of rows that are committed.
func (t *outboxTable) ids(ctx context.Context, conn *sql.Conn, above int64, limit int) (ids []int64, err error) {
	query := fmt.Sprintf("%sSELECT id FROM %s WHERE id > %d AND %s ORDER BY id LIMIT %d", t.toPrimary, t.name, above, isPending, limit)
	err = eachRow(ctx, conn, t.name, query, nil, func(result *sql.Rows) error {
		ids = append(ids, 0)
		return result.Scan(&ids[len(ids)-1])
	})
	return ids, err
}

// digestOf returns the SQL expression for a row's digest. The digest leaves out a job of over
// maxJob bytes.
func (t *outboxTable) digestOf(maxJob int) string {
	return fmt.Sprintf(t.digest, fmt.Sprintf("CONCAT_WS(' ', id, %s, op, octet_length(job), CASE WHEN octet_length(job) <= %d THEN job END)",
		fmt.Sprintf(t.micros, "created_at"), maxJob))
}

// read returns the rows that have the given ids, as many as a round can carry. covered is how many
// of the ids it dealt with. A row that has gone meanwhile was forwarded by another forwarder, or
// withdrawn. A job over maxJob bytes never leaves the database.
func (t *outboxTable) read(ctx context.Context, conn *sql.Conn, ids []int64, maxJob int) (rows []outboxRow, covered int, err error) {
	rows, err = t.readUpTo(ctx, conn, ids, smallJob)
	var large []int64
	covered = len(ids)
	for i, bytes := 0, 0; i < len(rows); i++ {
		if bytes >= maxRowsBytes {
			covered, rows = slices.Index(ids, rows[i].id), rows[:i]
		} else if rows[i].tooLarge && rows[i].size <= maxJob {
			large, bytes = append(large, rows[i].id), bytes+rows[i].size
		}
	}
	if err == nil && len(large) > 0 {
		var whole []outboxRow
		whole, err = t.readUpTo(ctx, conn, large, maxJob)
		rows = append(slices.DeleteFunc(rows, func(r outboxRow) bool { return slices.Contains(large, r.id) }), whole...)
		slices.SortFunc(rows, func(a, b outboxRow) int { return cmp.Compare(a.id, b.id) })
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		rows[i].job, err = t.toUTF8(ctx, conn, rows[i].job)
	}
	return rows, covered, err
}

func (t *outboxTable) readUpTo(ctx context.Context, conn *sql.Conn, ids []int64, maxJob int) (rows []outboxRow, err error) {
	query := fmt.Sprintf(`%sSELECT id, COALESCE(op, ''), %s, COALESCE(octet_length(job), 0), CASE WHEN octet_length(job) <= %d THEN job END, %s
		FROM %s WHERE %s AND %s ORDER BY id`, t.toPrimary, fmt.Sprintf(t.micros, "created_at"), maxJob, t.digestOf(maxJob), t.name, isAmong(ids), isPending)
	err = eachRow(ctx, conn, t.name, query, nil, func(result *sql.Rows) error {
		var (
			r       outboxRow
			created sql.NullInt64
		)
		err := result.Scan(&r.id, &r.op, &created, &r.size, &r.job, &r.digest)
		if r.tooLarge = r.size > maxJob; created.Valid {
			r.created = time.UnixMicro(created.Int64)
		}
		rows = append(rows, r)
		return err
	})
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
func (t *outboxTable) remove(ctx context.Context, conn *sql.Conn, rows []outboxRow, maxJob int) error {
	for _, tooLarge := range []bool{false, true} {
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
			continue
		}
		if err := t.removeSome(ctx, conn, ids, t.digestOf(maxJob)+" IN ('"+strings.Join(digests, "','")+"')", tooLarge); err != nil {
			return err
		}
	}
	return nil
}

func (t *outboxTable) removeSome(ctx context.Context, conn *sql.Conn, ids []int64, isAsRead string, tooLarge bool) error {
	from, target, where := t.name, "", isAmong(ids)+" AND "+isAsRead
	if t.dialect == mysqlDialect {
		// The join makes MySQL look up each row by its id. For "id IN" it may scan the table, even with
		// FORCE INDEX, and it then waits for every row that an open transaction has inserted.
		from = fmt.Sprintf("(SELECT %s AS wanted) AS ids STRAIGHT_JOIN %s FORCE INDEX (PRIMARY) ON id = ids.wanted", joinIDs(ids, " AS wanted UNION ALL SELECT "), t.name)
		target, where = t.name, isAsRead
	}
	statement := t.change("DELETE") + target + " FROM " + from + " WHERE " + where
	if tooLarge {
		statement = t.change("UPDATE") + from + " SET op = '" + refusedOp + "' WHERE " + where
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
	query := fmt.Sprintf("%sSELECT id FROM %s WHERE %s AND %s LIMIT 1", t.toPrimary, t.name, isAmong(ids), isAsRead)
	return eachRow(ctx, conn, t.name, query, nil, func(*sql.Rows) error {
		return errors.New("rows are still there after their removal: no trigger or policy may skip one")
	})
}
