package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

var rescheduleScript = load[rescheduleArgs, rescheduleReply]("reschedule")

type rescheduleArgs struct {
	Touch   bool   // see replicas.go
	Stamp   string // a fresh one
	When    string
	Force   bool // take running jobs too
	Targets []rescheduleTarget
}

type rescheduleTarget struct {
	ID       string
	State    State
	Revision string
}

type rescheduleReply struct {
	Due int64
	Was []State
}

// What Reschedule answers for a job that it found and left alone.
const (
	LeftRunning    State = "refused"
	LeftUnreadable State = "unreadable"
)

// Reschedule gives up to a page of jobs a new time, and returns it. It also
// returns the state each job was in, or "" for one that was not found.
func (q *Queue) Reschedule(ctx context.Context, targets []Target, when When, force bool) (due time.Time, was []State, err error) {
	was, err = inParts(targets, func(part []Target) ([]State, error) {
		args := rescheduleArgs{Touch: q.store.touch(), Stamp: record.NewStamp(), When: when.String(), Force: force}
		for _, t := range part {
			args.Targets = append(args.Targets, rescheduleTarget{ID: t.Field(), State: t.state, Revision: t.revision})
		}
		reply, err := change(ctx, q, rescheduleScript, &args, func() { args.Stamp = record.Repeated(args.Stamp) })
		due = time.UnixMilli(reply.Due)
		return reply.Was, err
	})
	return due, was, err
}
