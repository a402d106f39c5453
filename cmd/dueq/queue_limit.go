package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
)

func newQueueLimitCommand(a *app) *cobra.Command {
	var (
		to          admin.Limits
		concurrency string
		of          admin.Scope
	)
	cmd := &cobra.Command{
		Use:   "limit QUEUE",
		Short: "Limit how fast a queue's jobs start, and how many run at once",
		Long: `Limit a queue, over all its workers together. A limit that is not named stays as it
is, and "none" removes one. With neither --rate nor --concurrency this shows the limits.

--group limits one group, under the queue's own limits. --every-group gives each group
the limits that it does not set itself.`,
		Example: `  dueq queue limit sms --rate 100/s
  dueq queue limit mail --rate 1000/h --burst 50 --concurrency 5
  dueq queue limit mail --rate none
  dueq queue limit webhooks --every-group --concurrency 2 --rate 5/s
  dueq queue limit webhooks --group merchant-7 --rate 50/s`,
		Args: queueArg,
		RunE: a.changeFlow(&of, func(ctx context.Context, operator admin.Admin) error {
			switch n, err := strconv.Atoi(concurrency); {
			case concurrency == admin.NoLimit:
				to.Concurrency = new(0)
			case err == nil && n > 0:
				to.Concurrency = &n
			case concurrency != "":
				return usagef("--concurrency is %.60q: give a whole number from 1, or none; `dueq queue pause` stops a queue", concurrency)
			case to == admin.Limits{}:
				return operator.CheckScope(ctx, of)
			}
			return operator.SetLimits(ctx, of, to)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&to.Rate, "rate", "", "`starts` per s, m, h, d or a duration, such as 100/s or 5/10m; or none")
	countVar(flags, &to.Burst, "burst", 0, "starts at once after a lull (default: spread evenly)")
	flags.StringVar(&concurrency, "concurrency", "", "`number` of jobs processing at once, or none")
	scopeVars(cmd, &of)
	flags.BoolVar(&of.EveryGroup, "every-group", false, "the default of all the queue's groups")
	exclusive(cmd, "group", "every-group")
	withoutEnv(cmd, "rate", "burst", "concurrency", "every-group") // DUEQ_CONCURRENCY is a worker's, and must not limit its queue
	return cmd
}
