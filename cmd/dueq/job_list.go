package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// seeQueueList ends the message for a list that is empty, perhaps because --queue is missing.
const seeQueueList = "; `dueq queue list` counts those of all queues"

func newJobListCommand(a *app) *cobra.Command {
	var (
		flags  filterFlags
		limit  int
		cursor string
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List a queue's jobs",
		Long: `List a queue's jobs. With --state, scheduled jobs are sorted by due time, ready jobs in
the order in which they will start, and dead jobs oldest first.`,
		Example: `  dueq job list --state scheduled
  dueq job list --queue orders --state dead --error timeout --json`,
		Args: exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			page, err := fillPage(ctx, c, flags.filter, cursor, limit)
			if err != nil {
				return err
			}
			err = printList(a, view.Each(page.Jobs, view.JobOf), jobTable(page.Jobs), "no such jobs in queue "+flags.filter.Queue+seeQueueList)
			if page.Next != "" {
				say(a.stderr, "there may be more: raise --limit, or go on with --cursor %s", page.Next)
			}
			return err
		}),
	}
	flags.add(cmd, allStates...)
	countVar(cmd.Flags(), &limit, "limit", 100, "most jobs to list")
	cmd.Flags().StringVar(&cursor, "cursor", "", "continue from the cursor that an earlier list printed")
	withoutEnv(cmd, filterNames...) // a worker's DUEQ_KIND must not hide jobs
	a.jsonVar(cmd)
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
		t.add(j.Kind, j.Key, string(j.State), timeText(j.Due), strconv.Itoa(j.Attempts), textfmt.Abridge(textfmt.FirstLine(j.Error), cellWidth))
	}
	return t
}

func newJobErrorsCommand(a *app) *cobra.Command {
	var queue string
	cmd := &cobra.Command{
		Use:   "errors",
		Short: "Count a queue's dead and retrying jobs by kind and cause",
		Long: `Count a queue's dead and retrying jobs by kind and cause. Errors that differ only in
numbers, ids and addresses count as one error. Pass an error's id as --error-id to
dueq job list, retry or cancel. PUT OFF counts the jobs that a worker has scheduled again,
because it has no handler for them or cannot decode them.`,
		Example: `  dueq job errors --queue orders
  dueq job retry --all --queue orders --error-id 3f2a9c41d07b`,
		Args: exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			list, err := admin.New(c).Errors(ctx, queue, 0)
			if err != nil {
				return err
			}
			if list.Others > 0 && !a.asJSON {
				defer say(a.stderr, "and %s with yet other errors", textfmt.Count(list.Others, "job"))
			}
			const errorWidth = 200
			t := table{{"ID", "DEAD", "RETRYING", "PUT OFF", "KIND", "ERROR"}}
			for _, e := range list.Errors {
				t.add(e.ID, strconv.Itoa(e.Dead), strconv.Itoa(e.Retrying), strconv.Itoa(e.PutOff), e.Kind,
					textfmt.Abridge(textfmt.FirstLine(e.Error), errorWidth))
			}
			return printList(a, list, t, "no dead or retrying jobs in queue "+queue+seeQueueList)
		}),
	}
	queueVar(cmd, &queue)
	a.jsonVar(cmd)
	return cmd
}
