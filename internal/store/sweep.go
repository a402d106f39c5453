package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var sweepScript = load("sweep")

// Retention says how many dead jobs and outcomes a queue keeps, and for how long.
type Retention struct {
	Dead, History       int
	DeadFor, HistoryFor time.Duration
}

// Swept is the result of a sweep.
type Swept struct {
	Trimmed int      // dead jobs deleted
	More    bool     // there is more to trim
	Expired []string // pools to Recover
}

// Sweep trims a batch of dead jobs and history, and finds the pools whose lease
// is over. A gap of more than usualGap since the last sweep is taken for an
// outage, after which pools get time to renew.
func (q *Queue) Sweep(ctx context.Context, usualGap time.Duration, keep Retention) (Swept, error) {
	var s Swept
	err := q.try(ctx, request{
		script: sweepScript,
		args:   []any{usualGap.Milliseconds(), keep.Dead, keep.DeadFor.Milliseconds(), keep.History, keep.HistoryFor.Milliseconds(), record.NewStamp()},
		read:   func(r *conn.Reply) { s = Swept{int(r.Int()), r.Int() == 1, r.Array().Texts()} },
	})
	return s, err
}
