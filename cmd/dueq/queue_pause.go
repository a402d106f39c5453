package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/jobs"
)

func newQueuePauseCommand(a *app) *cobra.Command {
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "pause QUEUE",
		Short: "Let none of a queue's jobs start",
		Long: `Let none of a queue's jobs start, on any worker. Scheduling goes on, and jobs that
are running finish. --for never shortens a pause that is under way.`,
		Example: `  dueq queue pause mail
  dueq queue pause sms --for 10m`,
		Args: exactArgs("QUEUE"),
		RunE: a.changeFlow(func(ctx context.Context, c *jobs.Client, queue string) error {
			if length > 0 {
				return c.PauseFor(ctx, queue, length)
			}
			return c.Pause(ctx, queue)
		}),
	}
	durationVar(cmd.Flags(), &length, "for", 0, "resume after this long (default never)")
	return cmd
}

func newQueueResumeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "resume QUEUE",
		Short:   "End a queue's pause",
		Example: `  dueq queue resume mail`,
		Args:    exactArgs("QUEUE"),
		RunE:    a.changeFlow(func(ctx context.Context, c *jobs.Client, queue string) error { return c.Resume(ctx, queue) }),
	}
}

// changeFlow returns the body of a command that changes what limits a queue, and then says what does.
func (a *app) changeFlow(change func(ctx context.Context, c *jobs.Client, queue string) error) func(*cobra.Command, []string) error {
	return a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
		queue := args[0]
		if queue == "" {
			return usagef("the queue name is empty: give one")
		}
		known, err := c.Queues(ctx)
		if err != nil {
			return err
		}
		if err := change(ctx, c, queue); err != nil {
			return err
		}
		a.noteUnknownQueue(known, queue)
		info, err := c.Queue(ctx, queue)
		if err == nil {
			say(a.stdout, "queue %s: %s", queue, flowText(info, "not paused, no limits"))
		}
		return err
	})
}
