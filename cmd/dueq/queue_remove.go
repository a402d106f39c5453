package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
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

func newQueueForgetNamesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "forget-names QUEUE KIND",
		Short: "Undo a kind's Formerly",
		Long: `Make a kind one of its own again, so that no call looks for its jobs under another
name. First stop the processes that have the Formerly, or they declare it anew.`,
		Example: "  dueq queue forget-names default renew",
		Args:    exactArgs("QUEUE", "KIND"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			queue, kind := args[0], args[1]
			found, err := admin.New(c).ForgetNames(ctx, queue, kind)
			if err != nil {
				return err
			}
			if !found {
				return fmt.Errorf("the kind %q of the queue %q has no other name: see `dueq doctor`", kind, queue)
			}
			say(a.stdout, "%s in queue %s has no other name now", kind, queue)
			return nil
		}),
	}
}
