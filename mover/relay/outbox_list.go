package relay

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"time"
)

const (
	// A listing that takes longer than slowListing is repeated only after restAfterSlow times as
	// long, unless new rows show.
	slowListing   = 5 * time.Millisecond
	restAfterSlow = 20
	// recentIDs is how far below the highest id the check for new rows begins, since ids commit out
	// of order.
	recentIDs = 1000
	// maxListed bounds the rows that a forwarder keeps track of.
	maxListed = 1_000_000
)

// A lister lists an outbox's rows. It always begins at the start of the table, since ids commit out
// of order. That is slow where many rows wait, or while an old snapshot keeps deleted rows. After a
// slow listing, the lister checks the end of the table first, and lists only if it finds a new row.
type lister struct {
	restUntil time.Time
	highest   int64 // the highest id known
}

// list returns the ids of the first rows, and whether there may be more. It returns nil if it has
// seen no reason to list. waiting has the rows that are known to wait, which do not count as new.
func (l *lister) list(ctx context.Context, t *outboxTable, conn *sql.Conn, waiting map[int64]*waitingRow) (ids []int64, more bool, err error) {
	limit := maxRows
	if time.Now().Before(l.restUntil) {
		if l.highest == 0 {
			return nil, false, nil
		}
		recent, err := t.ids(ctx, conn, l.highest-recentIDs, 2*recentIDs)
		if err != nil || !slices.ContainsFunc(recent, func(id int64) bool { return waiting[id] == nil }) {
			return nil, false, err
		}
	}
	if !l.restUntil.IsZero() {
		limit *= restAfterSlow
	}
	limit = min(limit+2*len(waiting), maxListed)

	began := time.Now()
	if ids, err = t.ids(ctx, conn, math.MinInt64+1, limit); err != nil {
		return nil, false, err
	}
	took, isWhole := time.Since(began), len(ids) < limit
	if len(ids) > 0 {
		l.highest = ids[len(ids)-1]
	}
	l.restUntil = time.Time{}
	if took > slowListing {
		if !isWhole {
			took = 0 // the next rows are listed at once
		}
		l.restUntil = time.Now().Add(restAfterSlow * took)
		if len(ids) == 0 {
			var last sql.NullInt64
			if err = conn.QueryRowContext(ctx, t.toPrimary+t.lastID, t.name).Scan(&last); last.Valid {
				l.highest = last.Int64
			}
		}
	}
	return append([]int64{}, ids...), !isWhole && len(waiting) < maxListed, err
}
