package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func newJobListCommand(a *app) *cobra.Command {
	var (
		flags  filterFlags
		limit  int
		cursor string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List a queue's jobs",
		Long: `List a queue's jobs. With --state, scheduled jobs come by due time, ready ones in
their turn and dead ones oldest first.`,
		Example: `  dueq job list --state scheduled
  dueq job list --queue orders --state dead --error timeout --json`,
		Args: exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			filter := flags.filter()
			page, err := fillPage(ctx, c, filter, cursor, limit)
			switch {
			case err != nil:
				return err
			case asJSON:
				err = printJSON(a.stdout, view.Each(page.Jobs, view.JobOf))
			case len(page.Jobs) == 0:
				say(a.stdout, "no such jobs in queue %s; `dueq queue list` counts those of all queues", filter.Queue)
			default:
				err = jobTable(page.Jobs).print(a.stdout)
			}
			if page.Next != "" {
				say(a.stderr, "there may be more: raise --limit, or go on with --cursor %s", page.Next)
			}
			return err
		}),
	}
	flags.add(cmd, allStates...)
	countVar(cmd.Flags(), &limit, "limit", 100, "most jobs to list")
	cmd.Flags().StringVar(&cursor, "cursor", "", "where an earlier listing said to go on")
	withoutEnv(cmd, filterNames...) // a worker's DUEQ_KIND must not hide jobs
	jsonVar(cmd, &asJSON)
	return cmd
}

// fillPage lists up to limit jobs, by joining the short pages that a narrow filter returns.
func fillPage(ctx context.Context, c *jobs.Client, f jobs.Filter, cursor string, limit int) (jobs.Page, error) {
	all := jobs.Page{Next: cursor}
	for {
		page, err := c.List(ctx, f, all.Next, limit-len(all.Jobs))
		all.Jobs, all.Next = append(all.Jobs, page.Jobs...), page.Next
		if err != nil || all.Next == "" || len(all.Jobs) == limit {
			return all, err
		}
	}
}

func jobTable(list []jobs.Info) table {
	t := table{{"KIND", "KEY", "STATE", "DUE", "FAILED", "ERROR"}}
	for _, j := range list {
		t.add(j.Kind, j.Key, string(j.State), moment(j.Due), strconv.Itoa(j.Attempts), textfmt.Abridge(textfmt.FirstLine(j.Error), cellWidth))
	}
	return t
}
