package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func newJobCancelCommand(a *app) *cobra.Command {
	var (
		which     jobChoice
		interrupt bool
	)
	cmd := &cobra.Command{
		Use:   "cancel {KIND KEY | --all}",
		Short: "Remove a job, in any state",
		Long: `Remove a job and free its key. A job that is running finishes, unless you give
--interrupt, and is not retried. It is no error if no queue has such a job.`,
		Example: `  dueq job cancel order.close 1042
  dueq job cancel --all --state dead --kind 'report.*' --dry-run`,
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			switch {
			case !which.all:
				return a.cancel(ctx, c, which.chosen.Queue, args, interrupt)
			case interrupt:
				return usagef("--interrupt is for one job: give KIND KEY in place of --all")
			case !which.narrows():
				return usagef("--all needs a filter: give --state, or --kind '*' to cancel every job of the queue")
			}
			if err := admin.New(c).CheckQueueExists(ctx, which.chosen.Queue); err != nil {
				return err
			}
			n, err := c.CancelAll(ctx, which.filter(), bulkOptions(which.dryRun)...)
			return a.sayChanged(&which, "cancel", "cancelled", n, err)
		}),
	}
	which.addTo(cmd, allStates...)
	cmd.Flags().BoolVar(&interrupt, "interrupt", false, "also stop the job's handler, if it is running")
	return cmd
}

func (a *app) cancel(ctx context.Context, c *jobs.Client, queue string, args []string, interrupt bool) error {
	job, err := a.locate(ctx, c, queue, args)
	if err != nil {
		return err
	}
	var opts []jobs.CancelOption
	if interrupt {
		opts = append(opts, jobs.Interrupt())
	}
	result, err := c.Cancel(ctx, job, opts...)
	switch {
	case err != nil:
		return err
	case !result.Found:
		text, isElsewhere := explainAbsence(ctx, c, job)
		if isElsewhere {
			return errors.New(text)
		}
		say(a.stdout, "not found: %s", text)
	case result.Running && interrupt:
		say(a.stdout, "cancelled %s; it is running, and its worker was told to interrupt it", name(job))
	case result.Running:
		say(a.stdout, "cancelled %s; it is running and will finish, but is not retried", name(job))
	default:
		say(a.stdout, "cancelled %s, which was %s", name(job), result.Was)
	}
	return nil
}
