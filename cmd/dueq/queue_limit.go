package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
)

func newQueueLimitCommand(a *app) *cobra.Command {
	var to limitFlags
	cmd := &cobra.Command{
		Use:   "limit QUEUE",
		Short: "Limit how fast a queue's jobs start, and how many run or wait",
		Long: `Limit a queue, over all its workers together. A limit that is not named stays as it
is, and "none" removes one. With no limit named, this shows the limits.

Past its --capacity a queue refuses new jobs. Retries and successors always fit.
--slack lets jobs start up to that much late, never early, which costs Redis less.

--group limits one group, under the queue's own limits. --every-group gives each group
the limits that it does not set itself.`,
		Example: `  dueq queue limit sms --rate 100/s
  dueq queue limit mail --rate 1000/h --burst 50 --concurrency 5
  dueq queue limit mail --rate none --capacity 1000000
  dueq queue limit renewals --slack 100ms
  dueq queue limit webhooks --every-group --concurrency 2 --rate 5/s
  dueq queue limit webhooks --group merchant-7 --rate 50/s`,
		Args: queueArg,
		RunE: a.changeFlow(&to.of, func(ctx context.Context, operator admin.Admin) error {
			limits, err := to.read()
			if err != nil {
				return err
			} else if limits == (admin.Limits{}) {
				return operator.CheckScope(ctx, to.of)
			}
			return operator.SetLimits(ctx, to.of, limits)
		}),
	}
	to.add(cmd)
	newVar(cmd, &to.of)
	return cmd
}

// limitFlags are the limits of a queue or its groups.
type limitFlags struct {
	of                           admin.Scope
	limits                       admin.Limits
	concurrency, capacity, slack string
}

func (l *limitFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&l.limits.Rate, "rate", "", "`starts` per s, m, h, d or a duration, such as 100/s or 5/10m; or none")
	countVar(flags, &l.limits.Burst, "burst", 0, "starts at once after a lull (default: spread evenly)")
	flags.StringVar(&l.concurrency, "concurrency", "", "`number` of jobs processing at once, or none")
	flags.StringVar(&l.capacity, "capacity", "", "`number` of jobs that may be scheduled or ready, or none")
	flags.StringVar(&l.slack, "slack", "", "`duration` by which jobs may start late, up to 1s; or none")
	groupVar(cmd, &l.of)
	flags.BoolVar(&l.of.EveryGroup, "every-group", false, "the default of all the queue's groups")
	exclusive(cmd, "group", "every-group")
	withoutEnv(cmd, "rate", "burst", "concurrency", "capacity", "slack", "every-group") // DUEQ_CONCURRENCY is a worker's, and must not limit its queue
}

func (l *limitFlags) read() (admin.Limits, error) {
	concurrency, badConcurrency := admin.ParseLimit("concurrency limit", l.concurrency)
	capacity, badCapacity := admin.ParseLimit("capacity", l.capacity)
	slack, badSlack := admin.ParseSlack(l.slack)
	return admin.Limits{Rate: l.limits.Rate, Burst: l.limits.Burst, Concurrency: concurrency, Capacity: capacity, Slack: slack}, cmp.Or(badConcurrency, badCapacity, badSlack)
}
