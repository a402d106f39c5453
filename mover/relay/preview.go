package relay

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

// previewSize is how many entries a preview shows.
const previewSize = 10

// A Preview is what a relay would make of a sorted set or a table.
type Preview struct {
	// Now is the time on the source's clock.
	Now time.Time
	// Waiting counts the members, or the rows that are not executed. Due counts how many of them a
	// relay would take at once.
	Waiting, Due int
	// First is up to ten of the waiting entries, the earliest first.
	First []PreviewEntry
	// Doubt says why some members would stay in a set, or is "".
	Doubt string
}

// A PreviewEntry is the job that one member or row would become.
type PreviewEntry struct {
	jobs.Ref
	// Due is zero for a score that is in doubt, or so high that its time never comes.
	Due     time.Time
	Payload []byte
	// Err is why the job would be dead, or nil.
	Err error

	// The rest is only for a set.
	Member []byte
	Score  string // a decimal number, "inf" or "-inf"
	// Format is the format that was detected, or "" if the member cannot be read.
	Format Format
	// KeyMissing says that the member has nothing at KeyFrom.
	KeyMissing bool
}

func previewEntry(queue string, j store.Job) PreviewEntry {
	entry := PreviewEntry{Ref: jobs.Ref{Queue: queue, Kind: j.Kind, Key: j.Key}, Due: j.When.At, Payload: j.Payload}
	if j.Dead {
		entry.Err = errors.New(j.Error)
	}
	return entry
}

// PreviewZset shows what [Zset] would do now, and changes nothing. Look at Due before a first run:
// if you forget a needed Offset, every member is due at once.
func PreviewZset(ctx context.Context, c *jobs.Client, cfg ZsetConfig) (Preview, error) {
	z, err := newZsetRelay(c, cfg)
	if err != nil {
		return Preview{}, err
	}
	view, err := z.set.First(ctx, previewSize)
	if err != nil {
		return Preview{}, err
	}
	preview := Preview{Now: view.Now, Waiting: view.Size, Due: view.Due, Doubt: doubtOf(view)}
	for _, m := range view.Members {
		job := z.reader.read(m)
		entry := previewEntry(z.queue.Name, job.Job)
		entry.Member, entry.Score, entry.Format = m.Bytes, m.Score, job.format
		entry.KeyMissing = cfg.KeyFrom != "" && !job.keyFromPath
		preview.First = append(preview.First, entry)
	}
	return preview, nil
}

// PreviewSQL shows how [SQL] would read a table. It locks no row, changes
// nothing, and does not call Redis.
func PreviewSQL(ctx context.Context, c *jobs.Client, db *sql.DB, cfg SQLConfig) (Preview, error) {
	r, err := newSQLRelay(c, db, cfg)
	if err != nil {
		return Preview{}, err
	}
	var p Preview
	err = r.db.borrow(ctx, func(conn *sql.Conn) error { return r.preview(ctx, conn, &p) })
	return p, err
}

func (r *sqlRelay) preview(ctx context.Context, conn *sql.Conn, p *Preview) error {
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
			p.First = append(p.First, previewEntry(r.queue.Name, r.job(row)))
		}
		return err
	})
}
