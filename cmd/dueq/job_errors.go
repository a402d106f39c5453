package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func newJobErrorsCommand(a *app) *cobra.Command {
	var (
		queue  string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "errors",
		Short: "Count a queue's dead and retrying jobs by kind and cause",
		Long: `Count a queue's dead and retrying jobs by kind and cause. Errors that differ only in
numbers, ids and addresses count as one. Give its id to list, retry or cancel as --error-id.
Jobs that no worker can take are counted as put off.`,
		Example: `  dueq job errors --queue orders
  dueq job retry --all --queue orders --error-id 3f2a9c41d07b`,
		Args: exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			list, err := admin.New(c).Errors(ctx, queue, 0)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(a.stdout, list)
			case len(list.Errors) == 0:
				say(a.stdout, "no dead or retrying jobs in queue %s; `dueq queue list` counts those of all queues", queue)
				return nil
			}
			if list.Others > 0 {
				defer say(a.stderr, "and %s with yet other errors", textfmt.Count(list.Others, "job"))
			}
			const errorWidth = 200
			t := table{{"ID", "DEAD", "RETRYING", "PUT OFF", "KIND", "ERROR"}}
			for _, e := range list.Errors {
				t.add(e.ID, strconv.Itoa(e.Dead), strconv.Itoa(e.Retrying), strconv.Itoa(e.PutOff), e.Kind, textfmt.Abridge(textfmt.FirstLine(e.Error), errorWidth))
			}
			return t.print(a.stdout)
		}),
	}
	queueVar(cmd, &queue)
	jsonVar(cmd, &asJSON)
	return cmd
}
