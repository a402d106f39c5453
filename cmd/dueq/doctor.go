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
	var asJSON, repair bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check Redis, the movers, the workers and the queues' data",
		Long: `Check Redis, the movers, the workers and the queues' data, and name the remedy for
each finding. Exit 1 if one is a problem. A check that the server forbids is unknown.

It changes nothing, and samples large queues. --repair first reads every job: it gives
new tickets to jobs that none reaches, makes unreadable records dead, deletes tickets
and payloads that have no job, and lists queues that are missing from the list.`,
		Example: `  dueq doctor
  dueq doctor --json
  dueq doctor --repair`,
		Args: exactArgs(),
		// Not oneShot, which would fail if Redis is unreachable. The doctor reports that as a
		// finding.
		RunE: a.service(func(ctx context.Context, c *jobs.Client, _ []string) error {
			if repair {
				if err := a.repair(ctx, c); err != nil {
					return err
				}
			}
			found, err := admin.New(c).Diagnose(ctx)
			switch {
			case err != nil:
			case asJSON:
				err = printJSON(a.stdout, found)
			default:
				err = diagnosisTable(found).print(a.stdout)
			}
			problems := slices.DeleteFunc(found, func(d doctor.Finding) bool { return d.Status != doctor.SeverityProblem })
			if err == nil && len(problems) > 0 {
				return fmt.Errorf("found %s; the first: %s", textfmt.Count(len(problems), "problem"), problems[0].Seen)
			}
			return err
		}),
	}
	jsonVar(cmd, &asJSON)
	cmd.Flags().BoolVar(&repair, "repair", false, "first mend the queues' data; no job is deleted")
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

func diagnosisTable(found []doctor.Finding) table {
	cluster := slices.ContainsFunc(found, func(d doctor.Finding) bool { return d.Server != "" && d.Server != found[0].Server })
	var t table
	for _, d := range found {
		seen, status := d.Seen, string(d.Status)
		if d.Queue != "" {
			seen = "queue " + d.Queue + ": " + seen
		} else if cluster && d.Server != "" {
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
