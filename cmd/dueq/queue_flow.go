package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/timetext"
	"github.com/dueq-go/dueq/jobs"
)

// A flowTarget is what a pause or limit is for: a group, the default of all groups, or else the queue.
type flowTarget struct {
	group      string
	everyGroup bool
}

func (t *flowTarget) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.group, "group", "", "only the group with this `name`")
	withoutEnv(cmd, "group") // DUEQ_GROUP is for scheduling, and must not narrow a pause
}

func (t *flowTarget) isQueue() bool { return *t == flowTarget{} }

// changeFlow returns the body of a command that changes what limits a queue or group, and then says what does.
func (a *app) changeFlow(of *flowTarget, change func(ctx context.Context, c *jobs.Client, queue string) error) func(*cobra.Command, []string) error {
	return a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
		queue := args[0]
		known, err := c.Queues(ctx)
		if err != nil {
			return err
		}
		if err := change(ctx, c, queue); err != nil {
			return err
		}
		a.noteUnknownQueue(known, queue)
		return a.sayFlow(ctx, c, queue, of)
	})
}

func (a *app) sayFlow(ctx context.Context, c *jobs.Client, queue string, of *flowTarget) error {
	const free = "not paused, no limits"
	if of.isQueue() {
		info, err := c.Queue(ctx, queue)
		if err == nil {
			say(a.stdout, "queue %s: %s", queue, flowText(info, free))
		}
		return err
	}
	info, err := c.Group(ctx, queue, of.group)
	switch {
	case err != nil:
	case of.everyGroup:
		say(a.stdout, "every group of queue %s: %s", queue, groupFlowText(info, "no limits"))
	default:
		say(a.stdout, "group %s of queue %s: %s", of.group, queue, groupFlowText(info, free))
	}
	return err
}

func groupFlowText(g jobs.GroupInfo, otherwise string) string {
	return flowText(jobs.QueueInfo{Now: g.Now, Paused: g.Paused, Resumes: g.Resumes, Rate: g.Limits.Rate, Concurrency: g.Limits.Concurrency}, otherwise)
}

// flowText says what holds a queue back or, if nothing does, gives otherwise.
func flowText(q jobs.QueueInfo, otherwise string) string {
	var parts []string
	if !q.Resumes.IsZero() {
		parts = append(parts, "paused for "+timetext.FormatDuration(q.Resumes.Sub(q.Now)))
	} else if q.Paused {
		parts = append(parts, "paused")
	}
	if q.Rate.Starts > 0 {
		parts = append(parts, fmt.Sprintf("%s with a burst of %d", q.Rate, q.Rate.Burst))
	}
	if q.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("%d at a time", q.Concurrency))
	}
	if len(parts) == 0 {
		return otherwise
	}
	return strings.Join(parts, ", ")
}
