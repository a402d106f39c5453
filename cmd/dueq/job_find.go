package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func newJobFindCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "find KEY",
		Short: "Say where a key's jobs are and why they wait, or what became of them",
		Long: `Look for a key in every queue, kind and history. Say where its jobs are and why
they wait, and what became of earlier ones. Exit 1 if nothing is known of it, or if
a queue could not be read. Standard error says what the search may have missed.`,
		Example: "  dueq job find 1042",
		Args:    exactArgs("KEY"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			found, err := c.Find(ctx, args[0])
			defer func() {
				for _, gap := range found.Gaps {
					say(a.stderr, "incomplete: %s", gap)
				}
			}()
			if len(found.Jobs)+len(found.History)+len(found.Crons) == 0 {
				switch {
				case err != nil:
					return err
				case len(found.Gaps) > 0:
					err = fmt.Errorf("no job or history that was searched has the key %s in namespace %s", args[0], a.config.Namespace)
				default:
					err = fmt.Errorf("no job or history has the key %s in namespace %s: it was never scheduled there, or its history has been trimmed", args[0], a.config.Namespace)
				}
			}
			if asJSON {
				return cmp.Or(printJSON(a.stdout, view.FindingsOf(found)), err)
			}
			return cmp.Or(a.printFindings(found), err)
		}),
	}
	jsonVar(cmd, &asJSON)
	return cmd
}

func (a *app) printFindings(found jobs.Findings) error {
	var t table
	if len(found.Jobs) > 0 {
		t.add("QUEUE", "KIND", "KEY", "STATE", "WHY")
	}
	for _, m := range found.Jobs {
		t.add(m.Queue, m.Kind, m.Key, string(m.State), m.Why)
	}
	if len(found.Jobs) > 0 && len(found.History) > 0 {
		t.add()
	}
	if len(found.History) > 0 {
		t.add("QUEUE", "KIND", "KEY", "OUTCOME", "AT", "ATTEMPT", "TOOK", "WORKER", "ERROR")
	}
	for _, e := range view.Each(found.History, view.EventOf) {
		attempt, took := "-", "-"
		if !e.Start.IsZero() {
			attempt, took = strconv.Itoa(e.Attempt), textfmt.FormatDuration(e.End.Sub(e.Start))
		}
		outcome := string(e.Outcome)
		if e.Ignored {
			outcome = "ignored (" + outcome + ")"
		}
		t.add(e.Queue, e.Kind, e.Key, outcome, moment(e.End), attempt, took, cmp.Or(e.Worker, "-"), e.Error)
	}
	err := t.print(a.stdout)
	for _, cron := range found.Crons {
		say(a.stdout, "%s is a recurring job of queue %s, next %s", cron.Name, cron.Job.Queue, ticksText(cron.Next))
	}
	for _, k := range found.Taken {
		say(a.stdout, "%s is done, and keeps its key until %s", name(k.Ref), moment(k.Until))
	}
	return err
}
