package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/jobs"
)

func newJobRescheduleCommand(a *app) *cobra.Command {
	var (
		queue string
		due   when
		force bool
	)
	cmd := &cobra.Command{
		Use:   "reschedule KIND KEY {--in D | --at T}",
		Short: "Give a job a new time",
		Long:  "Give a job a new time. It keeps its payload. A dead job is revived with all its attempts.",
		Example: `  dueq job reschedule order.close 1042 --in 1d12h
  dueq job reschedule order.close 1042 --queue orders --at 2027-05-02T20:55:20Z`,
		Args: exactArgs("KIND", "KEY"),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("in") && !cmd.Flags().Changed("at") {
				return usagef("the new time is missing: give --in or --at, or use `dueq job retry` to run the job now")
			}
			return nil
		},
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			return a.reschedule(ctx, c, queue, args, due, force)
		}),
	}
	jobQueueVar(cmd, &queue)
	due.addFlags(cmd)
	forceVar(cmd, &force)
	return cmd
}

func forceVar(cmd *cobra.Command, p *bool) {
	cmd.Flags().BoolVar(p, "force", false, "even if the job is running; that run goes on, and its outcome is ignored")
}

func (a *app) reschedule(ctx context.Context, c *jobs.Client, queue string, args []string, due when, force bool) error {
	job, err := a.locate(ctx, c, queue, args)
	if err != nil {
		return err
	}
	var (
		opts   []jobs.RescheduleOption
		result jobs.RescheduleResult
	)
	if force {
		opts = append(opts, jobs.Force())
	}
	if due.at.time.IsZero() {
		result, err = c.RescheduleIn(ctx, job, due.in.Duration, opts...)
	} else {
		result, err = c.RescheduleAt(ctx, job, due.at.time, opts...)
	}
	switch {
	case err != nil:
		return err
	case !result.Found:
		return errors.New(absence(ctx, c, job))
	case !result.Rescheduled:
		return fmt.Errorf("%s is running: wait for it, or give --force to run it again regardless", name(job))
	}
	say(a.stdout, "rescheduled %s, which was %s, due %s", name(job), result.Was, moment(result.Due))
	return nil
}
