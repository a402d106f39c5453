package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func newQueuePurgeCommand(a *app) *cobra.Command {
	var which jobChoice
	cmd := &cobra.Command{
		Use:   "purge QUEUE",
		Short: "Remove many of a queue's jobs, or all",
		Long: `Remove the jobs that the filters select, for good, a few hundred at a time. To remove
every job give --all, which has no variable.

Jobs that are running finish, and are not retried. The queue keeps its recurring
jobs, limits and history. ` + "`dueq export`" + ` can save the jobs first.`,
		Example: `  dueq queue purge mail --state dead
  dueq queue purge orders --kind 'report.*' --to 2027-05-01 --dry-run
  dueq queue purge staging --all`,
		Args: queueArg,
		PreRunE: func(_ *cobra.Command, args []string) error {
			if !which.all && !which.dryRun && !which.sparesSome() {
				return usagef("that could remove every job of queue %s: give a filter such as --state dead, or --all if you mean it", args[0])
			}
			return nil
		},
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			which.chosen.Queue = args[0]
			if err := admin.New(c).CheckQueueExists(ctx, args[0]); err != nil {
				return err
			}
			n, err := c.CancelAll(ctx, which.filter(), bulkOptions(which.dryRun)...)
			return a.sayChanged(&which, "purge", "purged", n, err)
		}),
	}
	which.addWithoutQueue(cmd.Flags(), allStates...)
	cmd.Flags().BoolVar(&which.all, "all", false, "go ahead without a filter")
	cmd.Flags().BoolVar(&which.dryRun, "dry-run", false, "count the jobs and change nothing")
	withoutEnv(cmd, "all")
	return cmd
}

// sparesSome is like narrows, but a --kind that matches everything does not count.
func (f *filterFlags) sparesSome() bool {
	return slices.ContainsFunc(filterNames, func(name string) bool {
		return typed(f.flags, name) && (name != "kind" || strings.Trim(f.chosen.Kind, "*") != "")
	})
}
