package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func newQueuePauseCommand(a *app) *cobra.Command {
	var (
		length time.Duration
		scope  admin.Scope
	)
	cmd := &cobra.Command{
		Use:   "pause QUEUE",
		Short: "Pause a queue, or one of its groups",
		Long: `Stop a queue's jobs from starting, on all workers. Jobs can still be scheduled, and
running jobs finish. --for never shortens an existing pause.`,
		Example: `  dueq queue pause mail
  dueq queue pause sms --for 10m
  dueq queue pause webhooks --group merchant-7`,
		Args: queueArg,
	}
	a.changeFlow(cmd, &scope, func(ctx context.Context, operator admin.Admin) error { return operator.Pause(ctx, scope, length) })
	durationVar(cmd.Flags(), &length, "for", 0, "resume after this long (default never)")
	groupVar(cmd, &scope)
	return cmd
}

func newQueueResumeCommand(a *app) *cobra.Command {
	var scope admin.Scope
	cmd := &cobra.Command{
		Use:   "resume QUEUE",
		Short: "Resume a paused queue or group",
		Example: `  dueq queue resume mail
  dueq queue resume webhooks --group merchant-7`,
		Args: queueArg,
	}
	a.changeFlow(cmd, &scope, func(ctx context.Context, operator admin.Admin) error { return operator.Resume(ctx, scope) })
	groupVar(cmd, &scope)
	return cmd
}

func newQueueLimitCommand(a *app) *cobra.Command {
	var flags limitFlags
	cmd := &cobra.Command{
		Use:   "limit QUEUE",
		Short: "Limit how fast a queue's jobs start, and how many run or wait",
		Long: `Limit a queue, over all its workers together. A limit that is not named stays as it
is, and "none" removes one. With no limit named, this shows the limits.

Past its --capacity a queue refuses new jobs. Retries and successors always fit.
--slack lets jobs start up to that much late, never early, which costs Redis less.

--group limits one group, and the queue's limits still apply. --every-group sets default
limits for all groups, which a group's own limits override.`,
		Example: `  dueq queue limit sms --rate 100/s
  dueq queue limit mail --rate 1000/h --burst 50 --concurrency 5
  dueq queue limit mail --rate none --capacity 1000000
  dueq queue limit renewals --slack 100ms
  dueq queue limit webhooks --every-group --concurrency 2 --rate 5/s
  dueq queue limit webhooks --group merchant-7 --rate 50/s`,
		Args: queueArg,
	}
	a.changeFlow(cmd, &flags.scope, func(ctx context.Context, operator admin.Admin) error {
		limits, err := flags.read()
		if err != nil {
			return err
		} else if limits == (admin.Limits{}) {
			return operator.CheckScope(ctx, flags.scope)
		}
		return operator.SetLimits(ctx, flags.scope, limits)
	})
	flags.add(cmd)
	return cmd
}

// limitFlags are the limits of a queue or its groups.
type limitFlags struct {
	scope                        admin.Scope
	limits                       admin.Limits
	concurrency, capacity, slack string
}

func (l *limitFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&l.limits.Rate, "rate", "", "`starts` per s, m, h, d or a duration, such as 100/s or 5/10m; or none")
	countVar(flags, &l.limits.Burst, "burst", 0, "how many jobs may start at once after an idle time (default: spread evenly)")
	flags.StringVar(&l.concurrency, "concurrency", "", "`number` of jobs processing at once, or none")
	flags.StringVar(&l.capacity, "capacity", "", "`number` of jobs that may be scheduled or ready, or none")
	flags.StringVar(&l.slack, "slack", "", "`duration` by which jobs may start late, up to 1s; or none")
	groupVar(cmd, &l.scope)
	flags.BoolVar(&l.scope.EveryGroup, "every-group", false, "set the default limits of all the queue's groups")
	exclusive(cmd, "group", "every-group")
	// DUEQ_CONCURRENCY is meant for a worker, and must not limit the worker's whole queue.
	withoutEnv(cmd, "rate", "burst", "concurrency", "capacity", "slack", "every-group")
}

func (l *limitFlags) read() (admin.Limits, error) {
	concurrency, badConcurrency := admin.ParseLimit("concurrency limit", l.concurrency)
	capacity, badCapacity := admin.ParseLimit("capacity", l.capacity)
	slack, badSlack := admin.ParseSlack(l.slack)
	limits := admin.Limits{Rate: l.limits.Rate, Burst: l.limits.Burst, Concurrency: concurrency, Capacity: capacity, Slack: slack}
	return limits, cmp.Or(badConcurrency, badCapacity, badSlack)
}

func groupVar(cmd *cobra.Command, scope *admin.Scope) {
	cmd.Flags().StringVar(&scope.Group, "group", "", "only the group with this `name`")
	withoutEnv(cmd, "group") // DUEQ_GROUP is for scheduling, and must not narrow a pause
}

// changeFlow makes cmd change the pause or limits of a queue or group, and then show them.
func (a *app) changeFlow(cmd *cobra.Command, scope *admin.Scope, change func(context.Context, admin.Admin) error) {
	cmd.Flags().BoolVar(&scope.IsNew, "new", false, "go ahead even if the queue has had no job or worker yet")
	withoutEnv(cmd, "new")
	cmd.RunE = a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
		scope.Queue = args[0]
		operator := admin.New(c)
		if err := change(ctx, operator); errors.Is(err, admin.ErrNoSuchQueue) {
			return fmt.Errorf("%w, or give --new if it has had no job or worker yet", err)
		} else if err != nil {
			return err
		}
		flow, err := operator.Flow(ctx, *scope)
		switch text := flowText(flow, "not paused, no limits"); {
		case err != nil:
		case scope.IsQueue():
			say(a.stdout, "queue %s: %s", scope.Queue, text)
		case scope.EveryGroup:
			say(a.stdout, "every group of queue %s: %s", scope.Queue, flowText(flow, "no limits"))
		default:
			say(a.stdout, "group %s of queue %s: %s", scope.Group, scope.Queue, text)
		}
		return err
	})
}

// flowText describes a pause and limits. If there are none, it returns ifNone.
func flowText(q admin.Flow, ifNone string) string {
	var parts []string
	if !q.Resumes.IsZero() {
		parts = append(parts, "paused for "+textfmt.FormatDuration(q.Resumes.Sub(q.Now)))
	} else if q.Paused {
		parts = append(parts, "paused")
	}
	if q.Rate != "" {
		parts = append(parts, fmt.Sprintf("%s with a burst of %d", q.Rate, q.Burst))
	}
	if q.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("%d at a time", q.Concurrency))
	}
	if q.Capacity > 0 {
		parts = append(parts, fmt.Sprintf("a capacity of %d", q.Capacity))
	}
	if q.Slack > 0 {
		parts = append(parts, q.Slack.Duration().String()+" of slack")
	}
	if len(parts) == 0 {
		return ifNone
	}
	return strings.Join(parts, ", ")
}
