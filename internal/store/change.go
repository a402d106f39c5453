package store

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
)

// A Target is a job to change.
type Target struct {
	record.ID
	// If it came from a listing, it must still have this state and revision.
	state    State
	revision string
}

// Revision returns the state and revision that t asks for, as text.
func (t Target) Revision() string {
	return string(t.state) + "." + base64.RawURLEncoding.EncodeToString([]byte(t.revision))
}

// TargetAt returns a target that matches only while the job is at a revision.
func TargetAt(id record.ID, revision string) (Target, error) {
	state, encoded, whole := strings.Cut(revision, ".")
	stamps, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !whole || !slices.Contains([]State{Scheduled, Ready, Processing, Dead}, State(state)) {
		return Target{}, record.Invalid("%.60q is not a job's revision: give the one that was read with the job", revision)
	}
	return Target{ID: id, state: State(state), revision: string(stamps)}, nil
}

var cancelScript = loadFast[cancelArgs, cancelReply]("cancel", "cancel")

type cancelArgs struct {
	Call callID
	// These two have an item for each job.
	IDs, Actors []string
	// Options has an item only for a job that needs one.
	Options []cancelOption
}

type cancelOption struct {
	Job       int // its index
	Interrupt bool
	Located   bool  // the caller cancels the job under its kind's other names too
	Replaced  bool  // the job's outcome is "replaced", not "cancelled"
	State     State // these two are the Target's
	Revision  string
}

type cancelReply struct {
	Was []State // for each job that the script processed, or "" if it was not found
}

// A cancellation is one job of a cancel.
type cancellation struct {
	record.ID
	option cancelOption
	actor  string
	// The call that has sent it, if any, and its index in that call.
	call  callID
	index int
}

// Cancel removes up to pageSize jobs. It returns the state each was in, or "" for one that was not
// found.
func (q *Queue) Cancel(ctx context.Context, targets []Target, interrupt bool) ([]State, error) {
	was, err := q.cancelHere(ctx, targets, cancelOption{Interrupt: interrupt})
	if err == nil && slices.Contains(was, leftRenamed) {
		return q.cancelRenamed(ctx, targets, was, interrupt)
	}
	return was, err
}

// cancelHere is Cancel without the search under a kind's other names.
func (q *Queue) cancelHere(ctx context.Context, targets []Target, option cancelOption) ([]State, error) {
	items, size := make([]cancellation, len(targets)), 0
	for i, t := range targets {
		option.State, option.Revision = t.state, t.revision
		items[i] = cancellation{ID: t.ID, option: option, actor: actorOf(ctx)}
		size += len(t.Kind) + len(t.Key)
	}
	if namedCallOf(ctx) != nil { // a shared batch would not have the named call's id
		return q.sendCancellations(ctx, items)
	}
	return q.cancels.submit(ctx, items, size)
}

func (q *Queue) sendCancellations(ctx context.Context, items []cancellation) ([]State, error) {
	was, err := inSeveralCalls(items, func(part []cancellation) ([]State, error) { return q.runCancel(ctx, part) })
	if slices.ContainsFunc(was, func(s State) bool { return s != "" }) {
		q.Keep()
	}
	return was, err
}

func (q *Queue) runCancel(ctx context.Context, items []cancellation) (was []State, err error) {
	if items[0].call != "" {
		if was, err = q.earlierCancels(ctx, items); err != nil || len(was) > 0 {
			return was, err
		}
	}
	args := cancelArgs{Call: q.newCall(ctx), IDs: make([]string, len(items)), Actors: make([]string, len(items))}
	for i := range items {
		c := &items[i]
		args.IDs[i], args.Actors[i], c.call, c.index = c.Field(), c.actor, args.Call, i
		if option := c.option; option != (cancelOption{}) {
			option.Job = i
			args.Options = append(args.Options, option)
		}
	}
	fitsFastPath := len(args.Options) == 0 && distinct(args.IDs, 0) && namedCallOf(ctx) == nil
	return repeatChange(ctx, q, func(c *conn.Conn) ([]State, error) {
		reply, err := confirm(c, q, cancelScript.choose(fitsFastPath), &args)
		fitsFastPath = false // only the general script recognizes a repeat
		return reply.Was, err
	})
}

// earlierCancels asks Redis for its reply to an earlier call, which failed, and returns the states
// of the leading items that the reply covers. That call cannot simply be repeated, because one of
// its callers has given up and that caller's items have left the batch.
func (q *Queue) earlierCancels(ctx context.Context, items []cancellation) (was []State, err error) {
	reply, err := change(ctx, q, cancelScript.general, &cancelArgs{Call: items[0].call})
	for _, c := range items {
		if c.call != items[0].call || c.index >= len(reply.Was) {
			break
		}
		was = append(was, reply.Was[c.index])
	}
	return was, err
}

var rescheduleScript = load[rescheduleArgs, rescheduleReply]("reschedule")

type rescheduleArgs struct {
	Call    callID
	Stamp   string // a new stamp, from record.NewStamp
	When    string
	Force   bool // take running jobs too
	Located bool // the jobs have been looked for under their kinds' other names
	Actor   string
	Targets []rescheduleTarget
}

type rescheduleTarget struct {
	ID       string
	State    State
	Revision string
}

type rescheduleReply struct {
	Due int64
	Was []State
}

// What Reschedule answers for a job that it found and left alone.
const (
	LeftRunning    State = "refused"
	LeftUnreadable State = "unreadable"
)

// leftRenamed is a script's answer for a job that it left alone because the kind has other names.
const leftRenamed State = "renamed"

// Reschedule gives up to a page of jobs a new due time, and returns that time. It also returns the
// state each job was in, or "" for one that was not found.
func (q *Queue) Reschedule(ctx context.Context, targets []Target, when When, force bool) (due time.Time, was []State, err error) {
	due, was, err = q.rescheduleHere(ctx, targets, when, force, false)
	for i := 0; i < len(was) && err == nil; i++ {
		if was[i] != leftRenamed {
			continue
		}
		was[i] = ""
		err = q.changeRenamed(ctx, targets[i], func(at *Queue, target Target) (found bool, err error) {
			var one []State
			if due, one, err = at.rescheduleHere(ctx, []Target{target}, when, force, true); err == nil {
				was[i] = one[0]
			}
			return was[i] != "", err
		})
		if err != nil {
			was = was[:i]
		}
	}
	return due, was, err
}

// rescheduleHere is Reschedule without the search under a kind's other names.
func (q *Queue) rescheduleHere(ctx context.Context, targets []Target, when When, force, located bool) (due time.Time, was []State, err error) {
	was, err = inSeveralCalls(targets, func(part []Target) ([]State, error) {
		args := rescheduleArgs{Call: q.newCall(ctx), Stamp: record.NewStamp(), When: when.String(), Force: force, Located: located, Actor: actorOf(ctx)}
		for _, t := range part {
			args.Targets = append(args.Targets, rescheduleTarget{ID: t.Field(), State: t.state, Revision: t.revision})
		}
		reply, err := change(ctx, q, rescheduleScript, &args)
		due = time.UnixMilli(reply.Due)
		return reply.Was, err
	})
	return due, was, err
}
