package store

import (
	"cmp"
	"context"
	"strconv"
	"strings"
)

var groupFlowScript = load[groupFlowArgs, groupFlowReply]("group_flow")

type groupFlowArgs struct {
	Touch     bool   // see replicas.go
	Group     string // "" for the default limits
	Pause     bool   // change the pause, and not the limits
	PauseEnds string // a When, or "" to end it now
	// These are as they are stored, or "" to leave one as it is.
	Concurrency, Rate string
	Cursor            string // in the held groups
}

type groupFlowReply struct{ Cursor string }

// GroupLimits are a group's own limits, or the default for all. A zero field is not set.
type GroupLimits struct {
	Concurrency int
	Rate        Rate
}

func decodeGroupLimits(text string) GroupLimits {
	concurrency, rate, _ := strings.Cut(text, " ")
	n, _ := strconv.Atoi(concurrency)
	return GroupLimits{Concurrency: n, Rate: decodeRate(rate)}
}

// noGroupLimits is the concurrency, starts, microseconds and burst of a group that sets none.
const noGroupLimits = "0 0 0 0"

// A LimitsChange names the limits to set. A zero one is removed, and a nil one stays as it is.
type LimitsChange struct {
	Concurrency *int
	Rate        *Rate
}

// ChangeGroupLimits changes a group's limits or, for "", the default.
func (q *Queue) ChangeGroupLimits(ctx context.Context, group string, to LimitsChange) (err error) {
	args := groupFlowArgs{Group: group}
	if group != "" {
		err = q.store.Limits.CheckGroup(group)
	}
	if to.Rate != nil {
		rate, invalid := to.Rate.complete()
		args.Rate, err = rate.encode(), cmp.Or(err, invalid)
	}
	if to.Concurrency != nil {
		args.Concurrency, err = strconv.Itoa(*to.Concurrency), cmp.Or(err, checkConcurrency(*to.Concurrency))
	}
	if err != nil {
		return err
	}
	return q.setGroupFlow(ctx, args)
}

// PauseGroup is [Queue.Pause] for one group.
func (q *Queue) PauseGroup(ctx context.Context, group string, until When) error {
	return q.setGroupPause(ctx, group, until.String())
}

// ResumeGroup ends a group's pause.
func (q *Queue) ResumeGroup(ctx context.Context, group string) error {
	return q.setGroupPause(ctx, group, "")
}

func (q *Queue) setGroupPause(ctx context.Context, group, until string) error {
	if err := q.store.Limits.CheckGroup(group); err != nil {
		return err
	}
	return q.setGroupFlow(ctx, groupFlowArgs{Group: group, Pause: true, PauseEnds: until})
}

func (q *Queue) setGroupFlow(ctx context.Context, args groupFlowArgs) error {
	if err := q.ensureRegistered(ctx); err != nil {
		return notSentError{err}
	}
	args.Touch, args.Cursor = q.store.touch(), "0"
	for {
		reply, err := change(ctx, q, groupFlowScript, &args, nil)
		if err != nil || reply.Cursor == "0" {
			return err
		}
		args.Cursor = reply.Cursor
	}
}
