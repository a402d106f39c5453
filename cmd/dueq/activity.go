package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func newActivityCommand(a *app) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "activity",
		Short: "List who made bulk changes, and who changed pauses, limits and recurring jobs",
		Long: `List the changes made with an API token or a command, the newest first. A change to one
job is in that job's history instead: see ` + "`dueq job find`.",
		Example: "  dueq activity --limit 20",
		Args:    exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			entries, err := admin.New(c).Activity(ctx, limit)
			if err != nil {
				return err
			}
			t := table{{"AT", "BY", "QUEUE", "WHAT"}}
			for _, e := range entries {
				t.add(timeText(e.At), e.By, cmp.Or(e.Queue, "-"), e.What)
			}
			return printList(a, entries, t, "no activity in namespace "+a.config.Namespace)
		}),
	}
	countVar(cmd.Flags(), &limit, "limit", 100, "most entries to list, up to 10000")
	withoutEnv(cmd, "limit") // DUEQ_LIMIT is for lists of jobs
	a.jsonVar(cmd)
	return cmd
}
