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
	ID    string
	State State
	Stamp string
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
	args := rescheduleArgs{Touch: q.store.touch(), Stamp: record.NewStamp(), When: when.String(), Force: force}
	for _, t := range targets {
		args.Targets = append(args.Targets, rescheduleTarget{ID: t.Field(), State: t.state, Stamp: t.stamp})
	}
	reply, err := change(ctx, q, rescheduleScript, &args, func() { args.Stamp = record.Repeated(args.Stamp) })
	return time.UnixMilli(reply.Due), reply.Was, err
}
