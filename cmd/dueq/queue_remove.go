package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/jobs"
)

func newQueueRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "remove QUEUE",
		Short: "Forget an empty queue",
		Long: `Forget a queue that has no job, recurring job or worker: its name, pause, limits,
counters and history. Using the name again starts a new queue.`,
		Example: "  dueq queue remove mial",
		Args:    queueArg,
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			queue := args[0]
			found, err := c.RemoveQueue(ctx, queue)
			if err != nil {
				return err
			}
			if !found {
				return fmt.Errorf("there is no queue %q: see `dueq queue list`", queue)
			}
			say(a.stdout, "removed the queue %s", queue)
			return nil
		}),
	}
}
