package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func newQueueListCommand(a *app) *cobra.Command {
	var parts bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Count the jobs of every queue",
		Long: `Count the jobs of every queue, by state. LATE is how long the oldest job that is
due has waited to start. RETRYING counts the scheduled and ready jobs whose last
attempt failed. Suspects are jobs whose worker has died under them twice:
each pool runs one at a time. Exit 1 if a queue could not be read.`,
		Example: `  dueq queue list
  dueq queue list --json`,
		Args: exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			queues, err := admin.New(c).Queues(ctx)
			switch {
			case err != nil:
				return err
			case a.asJSON:
				err = printJSON(a.stdout, queues)
			case len(queues) == 0:
				say(a.stdout, "no queues in namespace %s: a queue begins with its first job or worker", a.config.Namespace)
			case parts:
				err = partTable(queues).print(a.stdout)
			default:
				err = queueTable(queues).print(a.stdout)
			}
			for _, q := range queues {
				if q.Err != nil {
					return cmp.Or(err, fmt.Errorf("queue %s: %w", q.Name, q.Err))
				}
			}
			return err
		}),
	}
	a.jsonVar(cmd)
	cmd.Flags().BoolVar(&parts, "parts", false, "list the parts of queues such as renewals{16}, with their servers")
	withoutEnv(cmd, "parts")
	return cmd
}

func queueTable(queues []admin.Queue) table {
	t := table{{"QUEUE", "LATE", "SCHEDULED", "READY", "PROCESSING", "DEAD", "RETRYING", "WORKERS", "NEXT DUE", "LIMITS"}}
	for _, q := range queues {
		if q.Err != nil {
			t.add(q.Name, "?", "?", "?", "?", "?", "?", "?", "?", "?")
			continue
		}
		next := "-"
		if !q.NextDue.IsZero() {
			next = textfmt.FormatRelative(q.NextDue, q.Now)
		}
		ready, limits := strconv.Itoa(q.Ready), flowText(q.Flow, "-")
		if q.Suspects > 0 {
			ready += " (" + textfmt.Count(q.Suspects, "suspect") + ")"
		}
		if q.Limited {
			limits += " (holding jobs back)"
		}
		late := textfmt.FormatDuration(q.Late.Duration())
		if q.LateIsBound {
			late += " or more"
		}
		if q.HeldGroups > 0 {
			ready += " (" + textfmt.Count(q.HeldGroups, "group") + " held)"
		}
		t.add(q.Name, late, strconv.Itoa(q.Scheduled), ready,
			strconv.Itoa(q.Processing), strconv.Itoa(q.Dead), strconv.Itoa(q.Retrying), strconv.Itoa(q.Workers), next, limits)
	}
	return t
}

func partTable(queues []admin.Queue) table {
	t := table{{"PART", "SERVER", "LATE", "SCHEDULED", "READY", "PROCESSING", "DEAD"}}
	for _, q := range queues {
		for _, p := range q.Parts {
			t.add(p.Name, p.Server, textfmt.FormatDuration(p.Late.Duration()), strconv.Itoa(p.Scheduled), strconv.Itoa(p.Ready), strconv.Itoa(p.Processing), strconv.Itoa(p.Dead))
		}
	}
	return t
}

func newQueueGroupsCommand(a *app) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "groups QUEUE",
		Short: "List a queue's busiest groups, and why each waits",
		Example: `  dueq queue groups webhooks
  dueq queue groups webhooks --limit 100 --json`,
		Args: queueArg,
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			list, err := admin.New(c).Groups(ctx, args[0], limit)
			if err != nil {
				return err
			}
			t := table{{"GROUP", "SCHEDULED", "READY", "PROCESSING", "LIMITS", "WHY IT WAITS"}}
			for _, g := range list.Groups {
				t.add(g.Name, strconv.Itoa(g.Scheduled), strconv.Itoa(g.Ready), strconv.Itoa(g.Processing), flowText(g.Flow, "-"), cmp.Or(g.Why, "-"))
			}
			err = printList(a, list, t, "no group of queue "+args[0]+" has jobs or is paused")
			if list.Sampled > 0 && len(list.Groups) > 0 && !a.asJSON {
				say(a.stderr, "the queue has many groups: some with fewer than %s may be missing", textfmt.Count(list.Sampled, "waiting job"))
			}
			return err
		}),
	}
	a.jsonVar(cmd)
	countVar(cmd.Flags(), &limit, "limit", 20, "most groups to list, up to 500")
	withoutEnv(cmd, "limit")
	return cmd
}
