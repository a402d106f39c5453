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
	"github.com/dueq-go/dueq/internal/sqlname"
)

// refusedOp marks a row that is too large for a dead job to hold. It stays in the table, and is not read again.
const refusedOp = "refused"

// smallJob is the size up to which a job comes with the listing of its row.
const smallJob = maxRowsBytes / maxRows

// An outboxTable is the statements for one outbox. Each stands alone and has no
// parameters, so none needs a session, and a pooler may send it anywhere.
type outboxTable struct {
	*dialect
	db   *sql.DB
	name string // quoted
}

type outboxRow struct {
	id       int64
	op       string
	created  time.Time // on the database's clock
	size     int
	job      []byte
	tooLarge bool // so job was not read
}

type outboxBatch struct {
	rows []outboxRow
	now  time.Time // on the database's clock
	more bool
}

// inspectOutbox also returns the name of the database. The error is ErrInvalid if that answers and the table is unfit.
func inspectOutbox(ctx context.Context, db *sql.DB, name string) (t *outboxTable, database string, err error) {
	conn, err := connectSQL(ctx, db)
	if err != nil {
		return nil, "", err
	}
	defer conn.Close()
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
	return &outboxTable{dialect: d, db: db, name: sqlname.Quote(name, d.quote)}, database, nil
}

// checkSession refuses MySQL settings under which a lone statement would see rows that are not committed, or never commit.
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

// read returns the first rows that are committed. It keeps no place from one step to the
// next, since ids commit out of order. A job over maxJob never leaves the database.
func (t *outboxTable) read(ctx context.Context, maxJob int) (batch outboxBatch, err error) {
	query := fmt.Sprintf(`SELECT id, COALESCE(op, ''), COALESCE(%s, %s), %[2]s, COALESCE(octet_length(job), 0), CASE WHEN octet_length(job) <= %d THEN job END
		FROM %s WHERE op IS NULL OR op <> '%s' ORDER BY id LIMIT %d`, fmt.Sprintf(t.micros, "created_at"), t.nowMicros, smallJob, t.name, refusedOp, maxRows)
	var large []outboxRow
	bytes := 0
	err = eachRow(ctx, t.db, t.name, query, nil, func(result *sql.Rows) error {
		var (
			r            outboxRow
			created, now int64
		)
		if err := result.Scan(&r.id, &r.op, &created, &now, &r.size, &r.job); err != nil || bytes >= maxRowsBytes {
			return err
		}
		r.created, r.tooLarge, batch.now = time.UnixMicro(created), r.size > maxJob, time.UnixMicro(now)
		batch.rows = append(batch.rows, r)
		if r.size > smallJob && !r.tooLarge {
			large, bytes = append(large, r), bytes+r.size
		}
		return nil
	})
	batch.more = len(batch.rows) == maxRows || bytes >= maxRowsBytes
	if err != nil || len(large) == 0 {
		return batch, err
	}

	texts := make(map[int64][]byte, len(large))
	err = eachRow(ctx, t.db, t.name, "SELECT id, job FROM "+t.name+" WHERE "+isAmong(large), nil, func(result *sql.Rows) error {
		var r outboxRow
		err := result.Scan(&r.id, &r.job)
		texts[r.id] = r.job
		return err
	})
	for i := range batch.rows {
		if r := &batch.rows[i]; texts[r.id] != nil {
			r.job = texts[r.id]
		}
	}
	// A row that has gone meanwhile was forwarded by another, or withdrawn.
	batch.rows = slices.DeleteFunc(batch.rows, func(r outboxRow) bool { return r.size > smallJob && !r.tooLarge && r.job == nil })
	return batch, err
}

func idsOf(rows []outboxRow) []string {
	ids := make([]string, len(rows))
	for i := range rows {
		ids[i] = strconv.FormatInt(rows[i].id, 10)
	}
	return ids
}

func isAmong(rows []outboxRow) string { return "id IN (" + strings.Join(idsOf(rows), ",") + ")" }

// remove deletes rows that have been applied, except for those whose bytes are nowhere else.
func (t *outboxTable) remove(ctx context.Context, rows []outboxRow) error {
	var applied, refused []outboxRow
	for _, r := range rows {
		if r.tooLarge {
			refused = append(refused, r)
		} else {
			applied = append(applied, r)
		}
	}
	if t.dialect == postgresDialect {
		return cmp.Or(
			t.change(ctx, "DELETE FROM "+t.name+" WHERE "+isAmong(applied), applied),
			t.change(ctx, "UPDATE "+t.name+" SET op = '"+refusedOp+"' WHERE "+isAmong(refused), refused))
	}
	return cmp.Or(
		t.change(ctx, "DELETE "+t.name+" FROM "+t.joinedWith(applied), applied),
		t.change(ctx, "UPDATE "+t.joinedWith(refused)+" SET op = '"+refusedOp+"'", refused))
}

// joinedWith makes MySQL look up each row by its id. For "id IN" it may scan the table, even with
// FORCE INDEX, and it then waits for every row that an open transaction has inserted.
func (t *outboxTable) joinedWith(rows []outboxRow) string {
	return fmt.Sprintf("(SELECT %s) AS ids STRAIGHT_JOIN %s FORCE INDEX (PRIMARY) ON id = ids.wanted",
		strings.Join(idsOf(rows), " AS wanted UNION ALL SELECT ")+" AS wanted", t.name)
}

func (t *outboxTable) change(ctx context.Context, statement string, rows []outboxRow) error {
	if len(rows) == 0 {
		return nil
	}
	result, err := t.db.ExecContext(ctx, statement)
	if err != nil {
		return fmt.Errorf("remove rows from the table %s: %w", t.name, err)
	}
	// Their marks must stay, or rows that a trigger or a policy keeps would be applied at every step.
	if n, err := result.RowsAffected(); err != nil || n != int64(len(rows)) {
		return t.checkGone(ctx, rows)
	}
	return nil
}

// checkGone accepts rows that another forwarder has removed.
func (t *outboxTable) checkGone(ctx context.Context, rows []outboxRow) error {
	query := fmt.Sprintf("SELECT id FROM %s WHERE %s AND (op IS NULL OR op <> '%s') LIMIT 1", t.name, isAmong(rows), refusedOp)
	return eachRow(ctx, t.db, t.name, query, nil, func(*sql.Rows) error {
		return errors.New("rows are still there after their removal: no trigger or policy may skip one")
	})
}
