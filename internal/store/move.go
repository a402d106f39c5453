package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

var moveScript = load("move")

// Move makes a batch of due jobs ready. It returns how many, and the time until
// the next is due: zero if more are due now, negative if none is scheduled.
func (q *Queue) Move(ctx context.Context) (moved int, next time.Duration, err error) {
	err = q.try(ctx, request{script: moveScript, args: []any{"1000"}, read: func(r *conn.Reply) {
		moved, next = int(r.Int()), time.Duration(r.Int())*time.Microsecond
	}})
	return moved, next, err
}
