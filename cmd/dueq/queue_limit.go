package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/timetext"
	"github.com/dueq-go/dueq/jobs"
)

const noLimit = "none"

func newQueueLimitCommand(a *app) *cobra.Command {
	var (
		rateText, concurrencyText string
		burst                     int
	)
	cmd := &cobra.Command{
		Use:   "limit QUEUE",
		Short: "Limit how fast a queue's jobs start, and how many run at once",
		Long: `Limit a queue, over all its workers together. A limit that is not named stays as it
is, and "none" removes one. With no flag this shows the limits.`,
		Example: `  dueq queue limit sms --rate 100/s
  dueq queue limit mail --rate 1000/h --burst 50 --concurrency 5
  dueq queue limit mail --rate none`,
		Args: exactArgs("QUEUE"),
		RunE: a.changeFlow(func(ctx context.Context, c *jobs.Client, queue string) (err error) {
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
	withoutEnv(cmd, "rate", "burst", "concurrency") // DUEQ_CONCURRENCY is a worker's, and must not limit its queue
	return cmd
}

// flowText says what holds a queue back or, if nothing does, gives otherwise.
func flowText(q jobs.QueueInfo, otherwise string) string {
	var parts []string
	if !q.Resumes.IsZero() {
		parts = append(parts, "paused for "+timetext.FormatDuration(q.Resumes.Sub(q.Now)))
	} else if q.Paused {
		parts = append(parts, "paused")
	}
	if q.Rate.Starts > 0 {
		parts = append(parts, fmt.Sprintf("%s with a burst of %d", q.Rate, q.Rate.Burst))
	}
	if q.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("%d at a time", q.Concurrency))
	}
	if len(parts) == 0 {
		return otherwise
	}
	return strings.Join(parts, ", ")
}
