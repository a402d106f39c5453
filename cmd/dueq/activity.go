package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func newActivityCommand(a *app) *cobra.Command {
	var (
		limit  int
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "activity",
		Short: "List who made bulk changes, and who changed pauses, limits and recurring jobs",
		Long: `List the changes that tokens and commands have made, the newest first. A change to one
job is in that job's history instead: see ` + "`dueq job find`.",
		Example: "  dueq activity --limit 20",
		Args:    exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			entries, err := admin.New(c).Activity(ctx, limit)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(a.stdout, entries)
			case len(entries) == 0:
				say(a.stdout, "no activity in namespace %s", a.config.Namespace)
				return nil
			}
			t := table{{"AT", "BY", "QUEUE", "WHAT"}}
			for _, e := range entries {
				t.add(moment(e.At), e.By, cmp.Or(e.Queue, "-"), e.What)
			}
			return t.print(a.stdout)
		}),
	}
	countVar(cmd.Flags(), &limit, "limit", 100, "most entries to list, up to 10000")
	withoutEnv(cmd, "limit") // DUEQ_LIMIT is for lists of jobs
	jsonVar(cmd, &asJSON)
	return cmd
}
