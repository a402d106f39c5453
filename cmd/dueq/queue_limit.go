package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

const noLimit = "none"

func newQueueLimitCommand(a *app) *cobra.Command {
	var (
		rateText, concurrencyText string
		burst                     int
		of                        flowTarget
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
		RunE: a.changeFlow(&of, func(ctx context.Context, c *jobs.Client, queue string) (err error) {
			var (
				rate        jobs.Rate
				concurrency int
			)
			if rateText != "" && rateText != noLimit {
				if rate, err = jobs.ParseRate(rateText); err != nil {
					return err
				}
			}
			rate.Burst = burst
			if burst > 0 && rate.Starts == 0 {
				return usagef("--burst belongs to a rate: give --rate too")
			}
			if concurrencyText != "" && concurrencyText != noLimit {
				concurrency, err = strconv.Atoi(concurrencyText)
				if err != nil || concurrency < 1 {
					return usagef("--concurrency is %.60q: give a whole number from 1, or none; `dueq queue pause` stops a queue", concurrencyText)
				}
			}
			if !of.isQueue() {
				return limitGroup(ctx, c, queue, of.group, jobs.GroupLimits{Concurrency: concurrency, Rate: rate}, rateText != "", concurrencyText != "")
			}
			if rateText != "" {
				err = c.SetRate(ctx, queue, rate)
			}
			if concurrencyText != "" && err == nil {
				err = c.SetConcurrency(ctx, queue, concurrency)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&rateText, "rate", "", "`starts` per s, m, h, d or a duration, such as 100/s or 5/10m; or none")
	countVar(flags, &burst, "burst", 0, "starts at once after a lull (default: spread evenly)")
	flags.StringVar(&concurrencyText, "concurrency", "", "`number` of jobs processing at once, or none")
	of.add(cmd)
	flags.BoolVar(&of.everyGroup, "every-group", false, "the default of all the queue's groups")
	exclusive(cmd, "group", "every-group")
	withoutEnv(cmd, "rate", "burst", "concurrency", "every-group") // DUEQ_CONCURRENCY is a worker's, and must not limit its queue
	return cmd
}

// limitGroup changes those of a group's limits that are named.
func limitGroup(ctx context.Context, c *jobs.Client, queue, group string, to jobs.GroupLimits, hasRate, hasConcurrency bool) error {
	rate, concurrency := &to.Rate, &to.Concurrency
	switch {
	case !hasRate && !hasConcurrency:
		return nil
	case !hasRate:
		rate = nil
	case !hasConcurrency:
		concurrency = nil
	}
	return admin.ChangeGroupLimits(ctx, c, queue, group, rate, concurrency)
}
