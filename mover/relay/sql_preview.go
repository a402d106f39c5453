package relay

import (
	"context"
	"database/sql"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// An SQLPreview is what [SQL] would find in a table.
type SQLPreview struct {
	// Now is the time on the database's clock.
	Now time.Time
	// Waiting counts the rows that are not executed, and Due those of them that
	// would be taken at once.
	Waiting, Due int
	// First is up to ten of the waiting rows, the earliest first.
	First []RowPreview
}

// A RowPreview is the job that a row would become.
type RowPreview struct {
	jobs.Ref
	Due     time.Time
	Payload []byte
	// Err is why the job would be dead, or nil.
	Err error
}

// PreviewSQL shows how [SQL] would read a table. It locks no row, changes
// nothing, and does not call Redis.
func PreviewSQL(ctx context.Context, c *jobs.Client, db *sql.DB, cfg SQLConfig) (SQLPreview, error) {
	r, err := newSQLRelay(c, db, cfg)
	if err != nil {
		return SQLPreview{}, err
	}
	var p SQLPreview
	err = r.db.borrow(ctx, func(conn *sql.Conn) error { return r.preview(ctx, conn, &p) })
	return p, err
}

func (r *sqlRelay) preview(ctx context.Context, conn *sql.Conn, p *SQLPreview) error {
	inspectCtx, cancel := context.WithTimeout(ctx, 2*r.store.Timeout)
	defer cancel()
	if err := r.inspect(inspectCtx, conn); err != nil {
		return err
	}
	return r.table.transact(ctx, conn, 2*r.store.Timeout, func(tx *sql.Tx, now time.Time) (err error) {
		p.Now = now
		if p.Waiting, p.Due, err = r.table.count(ctx, tx, now); err != nil {
			return err
		}
		rows, _, err := r.table.read(ctx, tx, r.store.Limits.Payload, r.table.listQuery("run_at IS NOT NULL", previewSize))
		for _, row := range rows {
			j := r.job(row)
			p.First = append(p.First, RowPreview{Ref: refOf(r.cfg.Queue, j), Due: j.When.At, Payload: j.Payload, Err: whyDead(j)})
		}
		return err
	})
}
