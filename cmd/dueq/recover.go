package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func newRecoverCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Return the jobs of dead workers to ready",
		Long: `Show the jobs that are stuck because their worker's lease is over, and return them
to ready. A mover does this by itself.

Just after a Redis outage every lease looks over, so this command first waits for the
workers to renew their leases: for the length of one lease, and at most 10 seconds.`,
		Example: `  dueq recover --dry-run
  dueq recover`,
		Args: exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) error {
			events, err := admin.New(c).Recover(ctx, dryRun)
			switch {
			case err != nil && len(events) == 0:
				return err
			case a.asJSON:
				return cmp.Or(err, printJSON(a.stdout, view.Each(events, view.EventOf)))
			default:
				return cmp.Or(err, recoveryTable(events, dryRun).print(a.stdout))
			}
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the stuck jobs and change nothing")
	a.jsonVar(cmd)
	return cmd
}

func recoveryTable(events []jobs.Event, dryRun bool) table {
	if len(events) == 0 {
		return table{{"no stuck jobs"}}
	}
	t := table{{"QUEUE", "KIND", "KEY", "WORKER", "BECOMES"}}
	for _, e := range events {
		becomes := jobs.Ready
		if e.Type == jobs.EventDead {
			becomes = jobs.Dead
		}
		t.add(e.Queue, e.Kind, e.Key, e.Worker, string(becomes))
	}
	did := "recovered "
	if dryRun {
		did = "would recover "
	}
	t.add(did + textfmt.Count(len(events), "job"))
	return t
}
