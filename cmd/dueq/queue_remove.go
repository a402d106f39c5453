package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func newQueuePurgeCommand(a *app) *cobra.Command {
	var choice jobChoice
	cmd := &cobra.Command{
		Use:   "purge QUEUE",
		Short: "Remove many of a queue's jobs, or all",
		Long: `Remove the jobs that the filters select, for good, a few hundred at a time. To remove
every job give --all, which no environment variable can set.

Jobs that are running finish, and are not retried. The queue keeps its recurring
jobs, limits and history. ` + "`dueq export`" + ` can save the jobs first.`,
		Example: `  dueq queue purge mail --state dead
  dueq queue purge orders --kind 'report.*' --to 2027-05-01 --dry-run
  dueq queue purge staging --all`,
		Args: queueArg,
		PreRunE: func(_ *cobra.Command, args []string) error {
			if !choice.all && !choice.dryRun && !choice.hasNarrowFilter() {
				return usagef("that could remove every job of queue %s: give a filter such as --state dead, or --all if you mean it", args[0])
			}
			return nil
		},
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			choice.filter.Queue = args[0]
			return a.changeAll(ctx, c, &choice, c.CancelAll, "purge", "purged")
		}),
	}
	choice.addWithoutQueue(cmd.Flags(), allStates...)
	cmd.Flags().BoolVar(&choice.all, "all", false, "go ahead without a filter")
	cmd.Flags().BoolVar(&choice.dryRun, "dry-run", false, "count the jobs and change nothing")
	withoutEnv(cmd, "all")
	return cmd
}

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
		Short: "Undo the rename of a kind that jobs.Formerly declared",
		Long: `Remove the link between a kind's former and present names, so that no call looks for its
jobs under another name. First stop the processes whose code has the jobs.Formerly option,
or they will declare the link again.`,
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
