package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

var moveScript = load("move")

// Upcoming is the time until a mover is needed: zero for now, negative for never.
type Upcoming struct {
	Job  time.Duration
	Tick time.Duration // of a recurring job
}

// Move makes a batch of due jobs ready, and returns how many.
func (q *Queue) Move(ctx context.Context) (moved int, next Upcoming, err error) {
	err = q.try(ctx, request{script: moveScript, args: []any{"1000"}, read: func(r *conn.Reply) {
		moved = int(r.Int())
		next = Upcoming{Job: time.Duration(r.Int()) * time.Microsecond, Tick: time.Duration(r.Int()) * time.Microsecond}
	}})
	return moved, next, err
}
