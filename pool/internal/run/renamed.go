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

// names returns all the names of the job's kind, the present name first, or nil if the kind has
// only one name.
func (r *Run) names() []record.Name {
	if !slices.Contains(r.route.Names, r.name()) { // a handler also serves its kind in queues that it does not name
		return nil
	}
	return r.route.Names
}

// waitForOlderRun is how long a job is snoozed while its key has a run under another name.
const waitForOlderRun = time.Second

// checkOtherNames looks for a job with the same key under the kind's other names. It returns nil if
// the handler may run, and otherwise the verdict for this run.
func (r *Run) checkOtherNames() error {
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

// moveSuccessor stores the job's successor under the kind's present name, if the job is stored
// under a former name.
func (r *Run) moveSuccessor() {
	if r.Ack.Outcome != record.Again {
		return
	}
	if names := r.names(); names != nil && names[0] != r.name() {
		// After an error the chain stays under the former name for one more round.
		r.Ack.Moved, _ = r.env.Steps.Queue.MoveSuccessor(context.WithoutCancel(r.ctx.parent), &r.Ack, names[0])
	}
}
