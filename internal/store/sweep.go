package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/cronspec"
	"github.com/dueq-go/dueq/internal/record"
)

var sweepScript = load[sweepArgs, sweepReply]("sweep")

// sweepArgs has its times in ms.
type sweepArgs struct {
	Trim                        bool // dead jobs and history
	KeepDead, KeepHistory       int
	KeepDeadFor, KeepHistoryFor int64
	Stamp                       string // a new stamp, from record.NewStamp
}

type sweepReply struct {
	Now     int64
	Trimmed int
	More    bool
	Expired []expiredRow
	// The spec, a tab and the zone of the recurring job with the first tick, and that tick.
	FirstCron  string
	FirstTick  int64
	OldTags    bool
	IsFirst    bool
	NeedsAudit bool
}

type expiredRow struct {
	Pool  string
	Lease int64 // ms
}

// Swept is the result of a sweep.
type Swept struct {
	Now     time.Time // on Redis's clock
	Trimmed int       // dead jobs deleted
	More    bool      // there is more to trim
	// Expired has the length of each lease that is over, by pool. After an outage the leases of
	// live pools are over too, so the caller decides which to Recover.
	Expired map[string]time.Duration
	// TicksAhead says that the clock has gone back, and RewindCrons has work to do.
	TicksAhead bool
	// OldTags says that CheckTags has work to do.
	OldTags bool
	// IsFirst says that no mover has swept the queue before, so it is new.
	IsFirst bool
	// NeedsAudit says that a script has failed partway, or that the counts show a stranded job.
	NeedsAudit bool
}

// Sweep trims a batch of dead jobs, history and stale tickets, and finds the pools whose lease is
// over. If keep is nil, it trims neither dead jobs nor history.
func (q *Queue) Sweep(ctx context.Context, keep *Retention) (Swept, error) {
	args := sweepArgs{Stamp: record.NewStamp()}
	if keep != nil {
		args.Trim, args.KeepDead, args.KeepHistory = true, keep.Dead, max(keep.History, 0)
		args.KeepDeadFor, args.KeepHistoryFor = keep.DeadFor.Milliseconds(), keep.HistoryFor.Milliseconds()
	}
	reply, err := try(ctx, q, sweepScript, &args)
	swept := Swept{Now: instant(reply.Now), Trimmed: reply.Trimmed, More: reply.More, Expired: map[string]time.Duration{}}
	swept.OldTags, swept.IsFirst, swept.NeedsAudit = reply.OldTags, reply.IsFirst, reply.NeedsAudit
	for _, row := range reply.Expired {
		swept.Expired[row.Pool] = time.Duration(row.Lease) * time.Millisecond
	}
	if spec, zone, ok := strings.Cut(reply.FirstCron, "\t"); ok {
		if series, err := cronspec.Parse(spec, zone); err == nil {
			_, swept.TicksAhead = series.Rewind(time.UnixMilli(reply.FirstTick), time.UnixMilli(reply.Now))
		}
	}
	return swept, err
}

var recoverScript = load[recoverArgs, recoverReply]("recover")

type recoverArgs struct {
	Pool    string
	Stamp   string // a new stamp, from record.NewStamp
	Leaving bool   // the pool leaves of its own accord, so no crash is counted
}

type recoverReply struct {
	More  bool
	Moved []movedRow
}

type movedRow struct {
	ID   string
	Head []byte // of its record
}

// crashLimit is the number of crashes at which a job is dead.
const crashLimit = 5

// A Moved is a job that a script returned to ready or made dead.
type Moved struct {
	record.ID
	record.Record // only its head
}

// Death returns why m is dead, or nil if it is not.
func (m *Moved) Death() error {
	if !m.Cause.IsDeath() {
		return nil
	}
	return errors.New(m.Reason())
}

func readMoved(rows []movedRow) (all []Moved) {
	for _, row := range rows {
		m := Moved{ID: record.ParseID(row.ID)}
		m.DecodeHead(row.Head)
		all = append(all, m)
	}
	return all
}

// Recover takes back the jobs of a pool whose lease is over, and counts a crash for each. It
// returns the jobs that it moved, also after an error.
func (q *Queue) Recover(ctx context.Context, pool string) ([]Moved, error) {
	return q.takeBack(ctx, pool, false)
}

func (q *Queue) takeBack(ctx context.Context, pool string, leaving bool) ([]Moved, error) {
	var all []Moved
	for {
		reply, err := try(ctx, q, recoverScript, &recoverArgs{Pool: pool, Stamp: record.NewStamp(), Leaving: leaving})
		all = append(all, readMoved(reply.Moved)...)
		if err != nil || !reply.More {
			return all, err
		}
	}
}

// AfterCrash returns what recovering s would make of it.
func (s *Stored) AfterCrash() Moved {
	m := Moved{ID: s.ID, Record: record.Record{Due: s.Due, Crashes: s.Crashes + 1}}
	if m.Crashes >= crashLimit {
		m.Cause = record.Crashed
	}
	return m
}
