package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func newCronPauseCommand(a *app) *cobra.Command {
	return a.cronPauseCommand("pause", "Let a recurring job's ticks make no jobs, even if it is set again")
}

func newCronResumeCommand(a *app) *cobra.Command {
	return a.cronPauseCommand("resume", "End a recurring job's pause; the ticks that passed are not made up for")
}

func (a *app) cronPauseCommand(verb, short string) *cobra.Command {
	var queue string
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: short, Example: "  dueq cron " + verb + " nightly-report", Args: exactArgs("NAME"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			switch found, err := admin.New(c).PauseCron(ctx, queue, args[0], verb == "pause"); {
			case err != nil:
				return err
			case !found:
				return noSuchCron(queue, args[0])
			}
			say(a.stdout, "%sd %s in queue %s", verb, args[0], queue)
			return nil
		}),
	}
	queueVar(cmd, &queue)
	return cmd
}
