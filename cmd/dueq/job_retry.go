package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func newJobRetryCommand(a *app) *cobra.Command {
	var (
		which jobChoice
		force bool
	)
	cmd := &cobra.Command{
		Use:   "retry {KIND KEY | --all}",
		Short: "Run a dead or scheduled job now",
		Long: `Make a job due now. A dead job is revived with all its attempts.

--all takes the queue's dead jobs, or with --state retrying those that wait for their next
attempt. --state scheduled needs a further filter.`,
		Example: `  dueq job retry order.close 1042
  dueq job retry --all --queue orders --error 'connection refused' --dry-run`,
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			if !which.all {
				return a.reschedule(ctx, c, which.chosen.Queue, args, when{}, force)
			}
			if err := admin.New(c).CheckQueueExists(ctx, which.chosen.Queue); err != nil {
				return err
			}
			n, err := c.RetryAll(ctx, which.filter(), bulkOptions(which.dryRun)...)
			return a.sayChanged(&which, "retry", "retried", n, err)
		}),
	}
	which.addTo(cmd, string(jobs.Dead), string(jobs.Retrying), string(jobs.Scheduled))
	withoutEnv(cmd, filterNames...) // DUEQ_STATE=scheduled, or a worker's DUEQ_KIND=*, would make --all run jobs early
	forceVar(cmd, &force)
	exclusive(cmd, "all", "force")
	return cmd
}
