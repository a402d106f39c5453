package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/lua"
)

var moveScript = loadFast[lua.None, moveReply]("move", "move")

type moveReply struct {
	Moved int
	Next  upcomingRow
}

// An upcomingRow is an Upcoming, with its times in microseconds.
type upcomingRow struct {
	Job, Tick int64
	Tags      bool
}

func (r upcomingRow) upcoming() Upcoming {
	return Upcoming{Job: time.Duration(r.Job) * time.Microsecond, Tick: time.Duration(r.Tick) * time.Microsecond, Tags: r.Tags}
}

// MoverPoll is how often a mover polls a queue, in case a wake-up message is lost. Scripts send no
// wake-up for a job that is due in twice this time or later.
const MoverPoll = time.Second

// Upcoming is the time until a mover is needed: zero for now, negative for never.
type Upcoming struct {
	Job  time.Duration
	Tick time.Duration // of a recurring job
	// Tags says that CheckTags has work to do.
	Tags bool
}

// Move makes a batch of due jobs ready, and returns how many.
func (q *Queue) Move(ctx context.Context) (moved int, next Upcoming, err error) {
	reply, err := try(ctx, q, moveScript.fast, &lua.None{})
	return reply.Moved, reply.Next.upcoming(), err
}

// A MoveRequest asks an idle pool in the mover's process to make the move in the call that claims
// the jobs. That saves Redis one of two calls, and the pool's BRPOPLPUSH keeps waiting. The pool
// answers with the exchange's Upcoming.
type MoveRequest chan<- *Upcoming

// MoveInPool has an idle pool make a move, and reports whether there was such a pool. next is nil
// if the move is still to be made.
func (q *Queue) MoveInPool(ctx context.Context) (next *Upcoming, asked bool) {
	found, _ := q.store.idlePools.Load(q.Name)
	requests, _ := found.(chan MoveRequest)
	answer := make(chan *Upcoming, 1)
	select {
	case requests <- answer:
	default:
		return nil, false
	}
	select {
	case next = <-answer:
	case <-ctx.Done():
	}
	return next, true
}
