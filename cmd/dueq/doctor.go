package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func newDoctorCommand(a *app) *cobra.Command {
	var repair bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check Redis, the movers, the workers and the queues' data",
		Long: `Check Redis, the movers, the workers and the queues' data, and name the remedy for
each finding. Exit 1 if any finding is a problem. A check that the server forbids is
reported as unknown. --json prints an array of check, status, server, queue, seen and remedy.

Without --repair it changes nothing, and only samples large queues. --repair first reads
every job. It puts back jobs that are in no sorted set or list, makes unreadable jobs dead,
deletes tickets and payloads that have no job, and adds missing queues to the list of queues.`,
		Example: `  dueq doctor
  dueq doctor --json
  dueq doctor --repair`,
		Args: exactArgs(),
		// Not oneShot, which would fail if Redis is unreachable. The doctor reports that as a
		// finding.
		RunE: a.withClient(func(ctx context.Context, c *jobs.Client, _ []string) error {
			if repair {
				if err := a.repair(ctx, c); err != nil {
					return err
				}
			}
			found, err := admin.New(c).Diagnose(ctx)
			switch {
			case err != nil:
			case a.asJSON:
				err = printJSON(a.stdout, found)
			default:
				err = diagnosisTable(found).print(a.stdout)
			}
			problems := slices.DeleteFunc(found, func(d doctor.Finding) bool { return d.Status != doctor.SeverityProblem })
			if err == nil && len(problems) > 0 {
				return fmt.Errorf("found %s; the first: %s", textfmt.Count(len(problems), "problem"), seenText(problems[0]))
			}
			return err
		}),
	}
	a.jsonVar(cmd)
	cmd.Flags().BoolVar(&repair, "repair", false, "first repair the queues' data; no job is deleted")
	withoutEnv(cmd, "repair")
	return cmd
}

func (a *app) repair(ctx context.Context, c *jobs.Client) error {
	if err := c.Ping(ctx); err != nil {
		return err
	}
	n, err := c.Repair(ctx)
	say(a.stderr, "made %s", textfmt.Count(n, "repair"))
	return err
}

// seenText says what a check saw, and in which queue.
func seenText(d doctor.Finding) string {
	if d.Queue == "" {
		return d.Seen
	}
	return "queue " + d.Queue + ": " + d.Seen
}

func diagnosisTable(found []doctor.Finding) table {
	cluster := slices.ContainsFunc(found, func(d doctor.Finding) bool { return d.Server != "" && d.Server != found[0].Server })
	var t table
	for _, d := range found {
		seen, status := seenText(d), string(d.Status)
		if d.Queue == "" && cluster && d.Server != "" {
			seen = d.Server + ": " + seen
		}
		if d.Sampled {
			seen += " (in a sample)"
		}
		if d.Status == doctor.SeverityProblem {
			status = "PROBLEM"
		}
		t.add(status, string(d.Check), seen)
		if d.Remedy != "" {
			t.add("", "", "remedy: "+d.Remedy)
		}
	}
	return t
}
