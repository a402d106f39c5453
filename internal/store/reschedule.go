package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var rescheduleScript = load("reschedule")

// What Reschedule answers for a job that it found and left alone.
const (
	LeftRunning    State = "refused"
	LeftUnreadable State = "unreadable"
)

// Reschedule gives up to a page of jobs a new time, and returns it. It also
// returns the state each job was in, or "" for one that was not found.
func (q *Queue) Reschedule(ctx context.Context, targets []Target, when When, force bool) (due time.Time, was []State, err error) {
	was = make([]State, len(targets))
	stamp := record.NewStamp()
	args := appendTargets([]any{q.store.durable(), stamp, when.String(), flag(force)}, targets)
	repeat := func() {
		stamp = record.Repeated(stamp)
		args[1] = stamp
	}
	err = q.do(ctx, request{script: rescheduleScript, args: args, repeat: repeat, change: true, read: func(r *conn.Reply) {
		due = time.UnixMilli(r.Int())
		for i := range was {
			was[i] = State(r.Text())
		}
	}})
	return due, was, err
}
