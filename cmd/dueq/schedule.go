package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func newScheduleCommand(a *app) *cobra.Command {
	var (
		what    jobFlags
		due     when
		startBy instantValue
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "schedule KIND",
		Short: "Schedule a job",
		Long: `Schedule a job. Without --in or --at it is due now.

If the key already has a job of this kind that is not dead, that job is kept,
unless you give --replace.`,
		Example: `  dueq schedule order.close --key 1042 --in 10m --payload '{"id":1042}'
  dueq schedule report --queue mail --at '2027-05-02 20:55:20' --payload-file report.json`,
		Args: exactArgs("KIND"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			job, err := what.read(ctx, a)
			if err != nil {
				return err
			}
			job.Kind, job.In, job.At, job.StartBy = args[0], due.in.Duration, due.at.time, startBy.time
			receipts, err := c.Schedule(ctx, job)
			if err != nil {
				return err
			}
			r := receipts[0]
			switch {
			case asJSON:
				return printJSON(a.stdout, view.ReceiptOf(r))
			case r.Status == jobs.Duplicate:
				say(a.stdout, "duplicate: kept the existing %s, due %s; --replace replaces it", name(r.Ref), moment(r.Due))
			default:
				say(a.stdout, "%s %s, due %s", r.Status, name(r.Ref), moment(r.Due))
			}
			return nil
		}),
	}
	what.add(cmd)
	due.addFlags(cmd)
	jsonVar(cmd, &asJSON)
	flags := cmd.Flags()
	flags.StringVar(&what.request.Key, "key", "", "the job's key, such as an order number (default random)")
	flags.BoolVar(&what.request.Replace, "replace", false, "replace the key's job, if it has one")
	flags.Var(&startBy, "start-by", "expire, rather than start after this time")
	exclusive(cmd, "start-by", "start-within")
	return cmd
}
