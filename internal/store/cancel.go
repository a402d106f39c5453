package store

import (
	"context"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

var cancelScript = load("cancel")

// A Target is a job to change.
type Target struct {
	record.ID
	guard string // the state and stamp it must still have, if it came from a listing
}

func appendTargets(args []any, targets []Target) []any {
	for _, t := range targets {
		args = append(args, t.Field(), t.guard)
	}
	return args
}

// Cancel removes up to a page of jobs. It returns the state each was in, or ""
// for one that was not found.
func (q *Queue) Cancel(ctx context.Context, targets []Target, interrupt bool) ([]State, error) {
	was := make([]State, len(targets))
	args := appendTargets([]any{q.store.durable(), flag(interrupt)}, targets)
	err := q.do(ctx, request{script: cancelScript, args: args, change: true, read: func(r *conn.Reply) {
		for i := range was {
			was[i] = State(r.Text())
		}
	}})
	return was, err
}
