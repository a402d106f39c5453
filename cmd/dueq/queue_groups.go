package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func newQueueGroupsCommand(a *app) *cobra.Command {
	var (
		asJSON bool
		limit  int
	)
	cmd := &cobra.Command{
		Use:   "groups QUEUE",
		Short: "List a queue's busiest groups, and why each waits",
		Example: `  dueq queue groups webhooks
  dueq queue groups webhooks --limit 100 --json`,
		Args: queueArg,
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			list, err := admin.New(c).Groups(ctx, args[0], limit)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(a.stdout, list)
			case len(list.Groups) == 0:
				say(a.stdout, "no group of queue %s has jobs or is paused", args[0])
				return nil
			}
			t := table{{"GROUP", "SCHEDULED", "READY", "PROCESSING", "LIMITS", "WHY IT WAITS"}}
			for _, g := range list.Groups {
				t.add(g.Name, strconv.Itoa(g.Scheduled), strconv.Itoa(g.Ready), strconv.Itoa(g.Processing), flowText(g.Flow, "-"), cmp.Or(g.Why, "-"))
			}
			err = t.print(a.stdout)
			if list.Sampled > 0 {
				say(a.stderr, "the queue has many groups: some with fewer than %s may be missing", textfmt.Count(list.Sampled, "waiting job"))
			}
			return err
		}),
	}
	jsonVar(cmd, &asJSON)
	countVar(cmd.Flags(), &limit, "limit", 20, "most groups to list, up to 500")
	withoutEnv(cmd, "limit")
	return cmd
}
