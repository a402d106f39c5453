package store

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/lua"
)

var moveScript = loadFast[lua.None, moveReply]("move", "move")

type moveReply struct {
	Moved             int
	NextJob, NextTick int64 // microseconds, as in Upcoming
	TagsDue           bool
}

// MoverPoll is how often a mover looks at a queue unasked, which covers a lost
// wake-up. Scripts send none for a job that is due in twice this time or later.
const MoverPoll = time.Second

// Upcoming is the time until a mover is needed: zero for now, negative for never.
type Upcoming struct {
	Job  time.Duration
	Tick time.Duration // of a recurring job
	// Tags says that TendTags has work to do.
	Tags bool
}

// Move makes a batch of due jobs ready, and returns how many.
func (q *Queue) Move(ctx context.Context) (moved int, next Upcoming, err error) {
	reply, err := try(ctx, q, moveScript.fast, &lua.None{})
	return reply.Moved, Upcoming{Job: time.Duration(reply.NextJob) * time.Microsecond, Tick: time.Duration(reply.NextTick) * time.Microsecond, Tags: reply.TagsDue}, err
}
