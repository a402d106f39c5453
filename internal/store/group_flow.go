package store

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
)

var groupFlowScript = load[groupFlowArgs, groupFlowReply]("group_flow")

type groupFlowArgs struct {
	Touch  bool   // see replicas.go
	Group  string // "" for the default limits
	Pause  bool   // change the pause, and not the limits
	Value  string // "" removes it; that of a pause is a When
	Cursor string // in the held groups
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

// SetGroupLimits sets a group's limits or, for "", the default.
func (q *Queue) SetGroupLimits(ctx context.Context, group string, l GroupLimits) error {
	rate, err := l.Rate.complete()
	if group != "" {
		err = cmp.Or(q.store.Limits.CheckGroup(group), err)
	}
	if err = cmp.Or(err, checkConcurrency(l.Concurrency)); err != nil {
		return err
	}
	args := groupFlowArgs{Group: group}
	if l != (GroupLimits{}) {
		args.Value = fmt.Sprintf("%d %s", l.Concurrency, rate.encode())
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
	return q.setGroupFlow(ctx, groupFlowArgs{Group: group, Pause: true, Value: until})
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
