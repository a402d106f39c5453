package main

import (
	"context"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
	"github.com/spf13/cobra"
)

func newTagShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show TAG",
		Short:   "Count a tag's jobs, in all queues",
		Example: `  dueq tag show campaign:7`,
		Args:    exactArgs("TAG"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			n, err := c.Tag(ctx, args[0])
			switch {
			case err != nil:
				return err
			case a.asJSON:
				return printJSON(a.stdout, view.Tag(n))
			}
			say(a.stdout, "tag %s: %d pending, %d done, %d dead, %d cancelled; %d to run after it", args[0], n.Pending, n.Done, n.Dead, n.Cancelled, n.Waiting)
			return nil
		}),
	}
	a.jsonVar(cmd)
	return cmd
}

func newTagCancelCommand(a *app) *cobra.Command {
	var interrupt bool
	cmd := &cobra.Command{
		Use:   "cancel TAG",
		Short: "Remove all of a tag's jobs, in any state and queue",
		Long: `Remove all of a tag's jobs, including dead jobs. Running jobs finish, unless you give
--interrupt, and are not retried. Jobs that wait for the tag then run.`,
		Example: `  dueq tag cancel user:5`,
		Args:    exactArgs("TAG"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			n, err := c.CancelTag(ctx, args[0], cancelOptions(interrupt)...)
			if err == nil {
				say(a.stdout, "cancelled %s with the tag %s", textfmt.Count(n, "job"), args[0])
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&interrupt, "interrupt", false, "also stop the handlers that are running")
	return cmd
}
