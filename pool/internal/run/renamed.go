package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

func (r *Run) name() record.Name { return record.Name{Queue: r.env.Queue, Kind: r.Job.Kind} }

// names returns all the names of the job's kind, its present one first, or nil if it has only one.
func (r *Run) names() []record.Name {
	if !slices.Contains(r.route.Names, r.name()) { // a handler also serves its kind in queues that it does not name
		return nil
	}
	return r.route.Names
}

// waitForOlderRun is how long a job is snoozed while its key has a run under another name.
const waitForOlderRun = time.Second

// settle returns the job's outcome if its handler must not run, because its key has a job under
// another name too.
func (r *Run) settle() error {
	names := r.names()
	if names == nil {
		return nil
	}
	standing, err := store.MustWait, r.env.Store.Declare(&r.ctx, names)
	if err == nil {
		standing, err = r.env.Steps.Queue.Settle(&r.ctx, r.Job, names)
	}
	switch {
	case err != nil:
		return &dispatch.Verdict{Action: dispatch.Undecodable, Err: fmt.Errorf("look under its kind's other names: %w", err)}
	case standing == store.Counts:
		return nil
	default: // a job that is superseded is gone, so its outcome is ignored
		return &dispatch.Verdict{Action: dispatch.Snooze, Delay: waitForOlderRun}
	}
}

// moveSuccessor stores the job's successor under the kind's present name, if the job has a former one.
func (r *Run) moveSuccessor() {
	if r.Ack.Outcome != record.Again {
		return
	}
	if names := r.names(); names != nil && names[0] != r.name() {
		// After an error the chain stays under the former name for one more round.
		r.Ack.Moved, _ = r.env.Steps.Queue.MoveSuccessor(context.WithoutCancel(r.ctx.parent), &r.Ack, names[0])
	}
}
