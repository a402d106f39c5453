package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var scheduleScript = load("schedule")

// The bounds of one script's work.
const (
	maxBatch      = 500
	maxBatchBytes = 1 << 20
)

// A Status is what scheduling did.
type Status int

// Statuses, as schedule.lua numbers them.
const (
	Created Status = iota + 1
	Duplicate
	Replaced
)

// A Job is a job to schedule.
type Job struct {
	record.ID
	record.Record // its Due is ignored
	When          When
	// StartWithin, if set, gives StartBy as a time after it is due.
	StartWithin time.Duration
	Replace     bool
	Dead        bool      // store it as dead
	Died        time.Time // of a dead job; zero is now
	// Restored is set for a job from elsewhere, which a retry may have put past its deadline.
	Restored bool
}

// Check checks a job, apart from its identity.
func (j *Job) Check(l record.Limits) error {
	return cmp.Or(j.When.Check(), j.checkDeadline(), l.CheckRecord(&j.Record))
}

func (j *Job) checkDeadline() error {
	switch {
	case j.StartWithin != 0 && !j.StartBy.IsZero():
		return record.Invalid("the deadline is given both as a time and as a delay: give one")
	case j.StartWithin != 0 && j.StartWithin < time.Millisecond:
		return record.Invalid("the job is to start within %s: give a millisecond or more", j.StartWithin)
	case !j.StartBy.IsZero() && j.StartBy.Before(j.When.At) && !j.Restored:
		return record.Invalid("the deadline, %s, is before the job is due, so it could never run: give a later one", j.StartBy.Format(time.RFC3339))
	}
	return When{At: j.StartBy}.Check()
}

// A Receipt is what became of a Job.
type Receipt struct {
	Status Status
	Due    time.Time
}

// An entry is a Job as schedule.lua takes it.
type entry struct {
	kind, ticket, plan string
	body, payload      []byte
}

func (e *entry) size() int { return len(e.ticket) + len(e.body) + len(e.payload) }

func newEntry(j Job) entry {
	e, lane := entry{kind: j.Kind, plan: j.When.String()}, record.PlainLane
	if j.Urgent {
		e.plan, lane = "u"+e.plan, record.UrgentLane
	}
	e.ticket = record.NewStamp() + string(lane) + j.Kind + "\t" + j.Key
	if j.StartWithin > 0 {
		e.plan, j.StartBy = "w"+e.plan, time.UnixMilli(j.StartWithin.Milliseconds())
	}
	if j.PlacePayload() {
		e.plan, e.payload = "p"+e.plan, j.Payload
	}
	if j.Dead {
		if !j.Died.IsZero() {
			e.plan = strconv.FormatInt(record.CeilMillis(j.Died), 10) + e.plan
		}
		e.plan = "d" + e.plan
	}
	if j.Replace {
		e.plan = "r" + e.plan
	}
	e.body = j.AppendBody(make([]byte, 0, 4+len(j.Payload)-j.Apart))
	return e
}

// Schedule stores jobs, which must be valid, in order and in as many calls as
// it takes. After an error it returns the receipts of those stored before it.
func (q *Queue) Schedule(ctx context.Context, jobs []Job) ([]Receipt, error) {
	if err := q.ensureRegistered(ctx); err != nil {
		return nil, notSentError{err}
	}
	var receipts []Receipt
	for len(jobs) > 0 {
		entries, size := make([]entry, 0, min(len(jobs), maxBatch)), 0
		for len(jobs) > 0 && len(entries) < maxBatch && size < maxBatchBytes {
			e := newEntry(jobs[0])
			entries, size, jobs = append(entries, e), size+e.size(), jobs[1:]
		}
		got, err := q.submit(ctx, entries, size)
		if err != nil {
			return receipts, err
		}
		if receipts == nil {
			receipts = got
		} else {
			receipts = append(receipts, got...)
		}
	}
	return receipts, nil
}

// send runs schedule.lua.
func (q *Queue) send(ctx context.Context, entries []entry, size int) ([]Receipt, error) {
	receipts, args := make([]Receipt, len(entries)), q.scheduleArgs(entries)
	repeat := func() {
		for i := range entries {
			entries[i].ticket = record.Repeated(entries[i].ticket)
		}
		copy(args, q.scheduleArgs(entries))
	}
	err := q.do(ctx, request{script: scheduleScript, args: args, bytes: size, repeat: repeat, change: true, read: func(r *conn.Reply) {
		readReceipts(r, entries, receipts)
	}})
	return receipts, err
}

func readReceipts(r *conn.Reply, entries []entry, receipts []Receipt) {
	if r.Len()%2 == 0 {
		for i := range receipts {
			receipts[i] = Receipt{Status: Status(r.Int()), Due: time.UnixMilli(r.Int())}
		}
		return
	}
	_, now, nextMilli := r.Int(), r.Int(), r.Int() // from schedule_plain.lua
	for i := range receipts {
		plan := entries[i].plan
		due, _ := strconv.ParseInt(plan[1:], 10, 64)
		if plan == "+0" {
			due = now
		} else if plan[0] == '+' {
			due += nextMilli
		}
		receipts[i] = Receipt{Status: Created, Due: time.UnixMilli(due)}
	}
}

// plain reports whether entries of one kind have no flags, and no key twice.
func plain(entries []entry) bool {
	var seen map[string]struct{}
	if len(entries) > 1 {
		seen = make(map[string]struct{}, len(entries))
	}
	for i := range entries {
		e := &entries[i]
		if e.plan[0] != '+' && e.plan[0] != '@' {
			return false
		}
		if seen != nil {
			if seen[e.ticket[record.TicketHeadSize:]] = struct{}{}; len(seen) <= i {
				return false
			}
		}
	}
	return true
}

func (q *Queue) scheduleArgs(entries []entry) []any {
	var kinds []string
	for i := range entries {
		if !slices.Contains(kinds, entries[i].kind) {
			kinds = append(kinds, entries[i].kind)
		}
	}
	mode := q.store.durable()
	if q.store.Replicas == 0 && len(kinds) == 1 && plain(entries) {
		mode = "plain"
	}
	args := append(make([]any, 0, 2+len(kinds)+3*len(entries)), mode, strconv.Itoa(len(kinds)))
	for _, kind := range kinds {
		args = append(args, kind)
	}
	for i := range entries {
		e := &entries[i]
		if args = append(args, e.ticket, e.plan, e.body); e.payload != nil {
			args = append(args, e.payload)
		}
	}
	return args
}
