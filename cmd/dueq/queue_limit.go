package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
)

func newQueueLimitCommand(a *app) *cobra.Command {
	var (
		to                    admin.Limits
		concurrency, capacity string
		of                    admin.Scope
	)
	cmd := &cobra.Command{
		Use:   "limit QUEUE",
		Short: "Limit how fast a queue's jobs start, and how many run or wait",
		Long: `Limit a queue, over all its workers together. A limit that is not named stays as it
is, and "none" removes one. With no limit named, this shows the limits.

Past its --capacity a queue refuses new jobs. Retries and successors always fit.

--group limits one group, under the queue's own limits. --every-group gives each group
the limits that it does not set itself.`,
		Example: `  dueq queue limit sms --rate 100/s
  dueq queue limit mail --rate 1000/h --burst 50 --concurrency 5
  dueq queue limit mail --rate none --capacity 1000000
  dueq queue limit webhooks --every-group --concurrency 2 --rate 5/s
  dueq queue limit webhooks --group merchant-7 --rate 50/s`,
		Args: queueArg,
		RunE: a.changeFlow(&of, func(ctx context.Context, operator admin.Admin) error {
			var concurrencyErr, capacityErr error
			to.Concurrency, concurrencyErr = parseLimit("concurrency", concurrency, "; `dueq queue pause` stops a queue")
			to.Capacity, capacityErr = parseLimit("capacity", capacity, "")
			if err := cmp.Or(concurrencyErr, capacityErr); err != nil {
				return err
			} else if to == (admin.Limits{}) {
				return operator.CheckScope(ctx, of)
			}
			return operator.SetLimits(ctx, of, to)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&to.Rate, "rate", "", "`starts` per s, m, h, d or a duration, such as 100/s or 5/10m; or none")
	countVar(flags, &to.Burst, "burst", 0, "starts at once after a lull (default: spread evenly)")
	flags.StringVar(&concurrency, "concurrency", "", "`number` of jobs processing at once, or none")
	flags.StringVar(&capacity, "capacity", "", "`number` of jobs that may be scheduled or ready, or none")
	scopeVars(cmd, &of)
	flags.BoolVar(&of.EveryGroup, "every-group", false, "the default of all the queue's groups")
	exclusive(cmd, "group", "every-group")
	withoutEnv(cmd, "rate", "burst", "concurrency", "capacity", "every-group") // DUEQ_CONCURRENCY is a worker's, and must not limit its queue
	return cmd
}

// parseLimit reads a flag that is a number or "none". It returns nil if the flag is not given.
func parseLimit(flag, text, hint string) (limit *int, err error) {
	switch n, err := strconv.Atoi(text); {
	case text == admin.NoLimit:
		limit = new(0)
	case err == nil && n > 0:
		limit = &n
	case text != "":
		return nil, usagef("--%s is %.60q: give a whole number from 1, or none%s", flag, text, hint)
	}
	return limit, nil
}
