package store

import (
	"context"
	"slices"
)

var cancelScript = loadFast[cancelArgs, cancelReply]("cancel", "cancel")

type cancelArgs struct {
	Touch bool // see replicas.go
	IDs   []string
	// Options has an item only for a job that needs one.
	Options []cancelOption
}

type cancelOption struct {
	Job       int // its index
	Interrupt bool
	State     State // these two are the Target's
	Revision  string
}

type cancelReply struct {
	Was []State // for each job that it came to, or "" if it was not found
}

// A cancellation is one job of a cancel.
type cancellation struct {
	Target
	interrupt bool
}

// Cancel removes up to a page of jobs. It returns the state each was in, or ""
// for one that was not found.
func (q *Queue) Cancel(ctx context.Context, targets []Target, interrupt bool) ([]State, error) {
	items, size := make([]cancellation, len(targets)), 0
	for i, t := range targets {
		items[i] = cancellation{Target: t, interrupt: interrupt}
		size += len(t.Kind) + len(t.Key)
	}
	return q.cancels.submit(ctx, items, size)
}

func (q *Queue) sendCancellations(ctx context.Context, items []cancellation) ([]State, error) {
	was, err := inParts(items, func(part []cancellation) ([]State, error) { return q.runCancel(ctx, part) })
	if slices.ContainsFunc(was, func(s State) bool { return s != "" }) {
		q.Keep()
	}
	return was, err
}

func (q *Queue) runCancel(ctx context.Context, items []cancellation) ([]State, error) {
	args := cancelArgs{Touch: q.store.touch(), IDs: make([]string, len(items))}
	for i, c := range items {
		args.IDs[i] = c.Field()
		if c.interrupt || c.state != "" {
			args.Options = append(args.Options, cancelOption{Job: i, Interrupt: c.interrupt, State: c.state, Revision: c.revision})
		}
	}
	usual := !args.Touch && len(args.Options) == 0 && distinct(args.IDs, 0)
	reply, err := change(ctx, q, cancelScript.choose(usual), &args, nil)
	return reply.Was, err
}
