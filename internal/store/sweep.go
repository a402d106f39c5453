package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

var sweepScript = load[sweepArgs, Swept]("sweep")

// sweepArgs has its times in ms.
type sweepArgs struct {
	UsualGap                    int64
	KeepDead, KeepHistory       int
	KeepDeadFor, KeepHistoryFor int64
	Stamp                       string // a fresh one
}

// DefaultHistory is how many outcomes a queue keeps unless its mover says otherwise.
const DefaultHistory = 100_000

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
	return try(ctx, q, sweepScript, &sweepArgs{
		UsualGap: usualGap.Milliseconds(), KeepDead: keep.Dead, KeepHistory: keep.History,
		KeepDeadFor: keep.DeadFor.Milliseconds(), KeepHistoryFor: keep.HistoryFor.Milliseconds(), Stamp: record.NewStamp(),
	})
}
