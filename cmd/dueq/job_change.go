package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/jobs"
)

func newJobCancelCommand(a *app) *cobra.Command {
	var (
		choice    jobChoice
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
			case !choice.all:
				return a.cancel(ctx, c, choice.filter.Queue, args, interrupt)
			case interrupt:
				return usagef("--interrupt is for one job: give KIND KEY in place of --all")
			case !choice.hasTypedFilter():
				return usagef("--all needs a filter: give --state, or --kind '*' to cancel every job of the queue")
			}
			return a.changeAll(ctx, c, &choice, c.CancelAll, "cancel", "cancelled")
		}),
	}
	choice.addTo(cmd, allStates...)
	cmd.Flags().BoolVar(&interrupt, "interrupt", false, "also stop the job's handler, if it is running")
	return cmd
}

func cancelOptions(interrupt bool) []jobs.CancelOption {
	if interrupt {
		return []jobs.CancelOption{jobs.Interrupt()}
	}
	return nil
}

func (a *app) cancel(ctx context.Context, c *jobs.Client, queue string, args []string, interrupt bool) error {
	job, err := a.locate(ctx, c, queue, args)
	if err != nil {
		return err
	}
	result, err := c.Cancel(ctx, job, cancelOptions(interrupt)...)
	switch {
	case err != nil:
		return err
	case !result.Found:
		absent := explainAbsence(ctx, c, job)
		if errors.As(absent, new(wrongQueueError)) {
			return absent
		}
		say(a.stdout, "not found: %v", absent)
	case result.Running && interrupt:
		say(a.stdout, "cancelled %s; it is running, and its worker was told to interrupt it", jobName(job))
	case result.Running:
		say(a.stdout, "cancelled %s; it is running and will finish, but is not retried", jobName(job))
	default:
		say(a.stdout, "cancelled %s, which was %s", jobName(job), result.Was)
	}
	return nil
}

func newJobRescheduleCommand(a *app) *cobra.Command {
	var (
		queue string
		flags rescheduleFlags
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
			return a.reschedule(ctx, c, queue, args, flags)
		}),
	}
	queueVar(cmd, &queue)
	describeAsJobQueue(cmd)
	dueVars(cmd, &flags.in, &flags.at)
	forceVar(cmd, &flags.force)
	return cmd
}

// rescheduleFlags give a job's new due time. The zero value means now.
type rescheduleFlags struct {
	in    time.Duration
	at    time.Time
	force bool
}

func forceVar(cmd *cobra.Command, p *bool) {
	cmd.Flags().BoolVar(p, "force", false, "go ahead even if the job is running; the current run continues, and its outcome is ignored")
}

func (a *app) reschedule(ctx context.Context, c *jobs.Client, queue string, args []string, flags rescheduleFlags) error {
	job, err := a.locate(ctx, c, queue, args)
	if err != nil {
		return err
	}
	var (
		opts   []jobs.RescheduleOption
		result jobs.RescheduleResult
	)
	if flags.force {
		opts = append(opts, jobs.Force())
	}
	if flags.at.IsZero() {
		result, err = c.RescheduleIn(ctx, job, flags.in, opts...)
	} else {
		result, err = c.RescheduleAt(ctx, job, flags.at, opts...)
	}
	switch {
	case err != nil:
		return err
	case !result.Found:
		return explainAbsence(ctx, c, job)
	case !result.Rescheduled:
		return fmt.Errorf("%s is running: wait for it, or give --force to run it again regardless", jobName(job))
	}
	say(a.stdout, "rescheduled %s, which was %s, due %s", jobName(job), result.Was, timeText(result.Due))
	return nil
}

func newJobRetryCommand(a *app) *cobra.Command {
	var (
		choice jobChoice
		force  bool
	)
	cmd := &cobra.Command{
		Use:   "retry {KIND KEY | --all}",
		Short: "Run a dead or scheduled job now",
		Long: `Make a job due now. A dead job is revived with all its attempts.

--all takes the queue's dead jobs, or with --state retrying the jobs that wait for their
next attempt. --state scheduled needs a further filter.`,
		Example: `  dueq job retry order.close 1042
  dueq job retry --all --queue orders --error 'connection refused' --dry-run`,
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			if !choice.all {
				return a.reschedule(ctx, c, choice.filter.Queue, args, rescheduleFlags{force: force})
			}
			return a.changeAll(ctx, c, &choice, c.RetryAll, "retry", "retried")
		}),
	}
	choice.addTo(cmd, string(jobs.Dead), string(jobs.Retrying), string(jobs.Scheduled))
	withoutEnv(cmd, filterNames...) // DUEQ_STATE=scheduled, or a worker's DUEQ_KIND=*, would make --all run jobs early
	forceVar(cmd, &force)
	exclusive(cmd, "all", "force")
	return cmd
}

func newJobSignalCommand(a *app) *cobra.Command {
	var flags jobFlags
	cmd := &cobra.Command{
		Use:   "signal KIND KEY NAME",
		Short: "Send a job a signal",
		Long: `Send a job a signal, which its handler may be waiting for already or wait for later.
If a job gets several signals with the same name, it keeps the first.
Exit 1 if there is no such job, or if its wait has timed out.`,
		Example: `  dueq job signal order.fulfil 1042 shipped --payload '{"tracking":"1Z999"}'`,
		Args:    exactArgs("KIND", "KEY", "NAME"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			given, err := flags.read(ctx, a)
			if err != nil {
				return err
			}
			job, err := a.locate(ctx, c, given.Queue, args)
			if err != nil {
				return err
			}
			switch result, err := jobs.DefineSignal[[]byte](args[2]).Send(ctx, c, job, given.Payload); {
			case err != nil:
				return err
			case result == jobs.SignalNoJob:
				return fmt.Errorf("no job %s: `dueq job find` says what became of its key", jobName(job))
			case result == jobs.SignalTooLate:
				return fmt.Errorf("too late: the wait of %s for %s has timed out", jobName(job), args[2])
			case result == jobs.SignalDuplicate:
				say(a.stdout, "duplicate: %s keeps the %s that it has", jobName(job), args[2])
			default:
				say(a.stdout, "sent %s to %s", args[2], jobName(job))
			}
			return nil
		}),
	}
	flags.addPayload(cmd)
	describeAsJobQueue(cmd)
	return cmd
}
