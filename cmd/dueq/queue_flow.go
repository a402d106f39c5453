package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func groupVar(cmd *cobra.Command, of *admin.Scope) {
	cmd.Flags().StringVar(&of.Group, "group", "", "only the group with this `name`")
	withoutEnv(cmd, "group") // DUEQ_GROUP is for scheduling, and must not narrow a pause
}

func newVar(cmd *cobra.Command, of *admin.Scope) {
	cmd.Flags().BoolVar(&of.IsNew, "new", false, "go ahead even if the queue has had no job or worker yet")
	withoutEnv(cmd, "new")
}

// changeFlow returns the body of a command that changes the pause or limits of a queue or group,
// and then shows them.
func (a *app) changeFlow(of *admin.Scope, change func(context.Context, admin.Admin) error) func(*cobra.Command, []string) error {
	return a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
		of.Queue = args[0]
		operator := admin.New(c)
		if err := change(ctx, operator); errors.Is(err, admin.ErrNoSuchQueue) {
			return fmt.Errorf("%w, or give --new if it has had no job or worker yet", err)
		} else if err != nil {
			return err
		}
		flow, err := operator.Flow(ctx, *of)
		switch text := flowText(flow, "not paused, no limits"); {
		case err != nil:
		case of.IsQueue():
			say(a.stdout, "queue %s: %s", of.Queue, text)
		case of.EveryGroup:
			say(a.stdout, "every group of queue %s: %s", of.Queue, flowText(flow, "no limits"))
		default:
			say(a.stdout, "group %s of queue %s: %s", of.Group, of.Queue, text)
		}
		return err
	})
}

// flowText describes a pause and limits. If there are none, it returns otherwise.
func flowText(q admin.Flow, otherwise string) string {
	var parts []string
	if !q.Resumes.IsZero() {
		parts = append(parts, "paused for "+textfmt.FormatDuration(q.Resumes.Sub(q.Now)))
	} else if q.Paused {
		parts = append(parts, "paused")
	}
	if q.Rate != "" {
		parts = append(parts, fmt.Sprintf("%s with a burst of %d", q.Rate, q.Burst))
	}
	if q.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("%d at a time", q.Concurrency))
	}
	if q.Capacity > 0 {
		parts = append(parts, fmt.Sprintf("a capacity of %d", q.Capacity))
	}
	if q.Slack > 0 {
		parts = append(parts, q.Slack.Duration().String()+" of slack")
	}
	if len(parts) == 0 {
		return otherwise
	}
	return strings.Join(parts, ", ")
}
