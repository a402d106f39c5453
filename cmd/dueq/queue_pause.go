package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/jobs"
)

func newQueuePauseCommand(a *app) *cobra.Command {
	var (
		length time.Duration
		of     flowTarget
	)
	cmd := &cobra.Command{
		Use:   "pause QUEUE",
		Short: "Let none of a queue's jobs start, or of one group's",
		Long: `Let none of a queue's jobs start, on any worker. Scheduling goes on, and jobs that
are running finish. --for never shortens a pause that is under way.`,
		Example: `  dueq queue pause mail
  dueq queue pause sms --for 10m
  dueq queue pause webhooks --group merchant-7`,
		Args: queueArg,
		RunE: a.changeFlow(&of, func(ctx context.Context, c *jobs.Client, queue string) error {
			switch {
			case of.group != "" && length > 0:
				return c.PauseGroupFor(ctx, queue, of.group, length)
			case of.group != "":
				return c.PauseGroup(ctx, queue, of.group)
			case length > 0:
				return c.PauseFor(ctx, queue, length)
			default:
				return c.Pause(ctx, queue)
			}
		}),
	}
	durationVar(cmd.Flags(), &length, "for", 0, "resume after this long (default never)")
	of.add(cmd)
	return cmd
}

func newQueueResumeCommand(a *app) *cobra.Command {
	var of flowTarget
	cmd := &cobra.Command{
		Use:   "resume QUEUE",
		Short: "End a queue's pause, or a group's",
		Example: `  dueq queue resume mail
  dueq queue resume webhooks --group merchant-7`,
		Args: queueArg,
		RunE: a.changeFlow(&of, func(ctx context.Context, c *jobs.Client, queue string) error {
			if of.group != "" {
				return c.ResumeGroup(ctx, queue, of.group)
			}
			return c.Resume(ctx, queue)
		}),
	}
	of.add(cmd)
	return cmd
}
