package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs/metrics"
)

func newApplyCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Store a file's recurring jobs, limits and retention",
		Long: `Store the recurring jobs, limits and retention of a file, and print what changes.
` + "`dueq run`" + ` does this by itself.

A setting is removed if an earlier version of the file had it and this version does not.
Settings from other sources are left alone. If somebody has changed one of the file's
settings by hand, that change stays until the value in the file changes.

--json prints an array of action, setting, from and to.`,
		Example: `  dueq apply dueq.yaml --dry-run`,
		Args:    exactArgs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withPlan(cmd.Context(), args[0], valuesOf(cmd.Flags()), func(ctx context.Context, p *plan) error {
				if err := p.host.client.Ping(ctx); err != nil {
					return err
				}
				changes, err := admin.New(p.host.client).Apply(a.asUser(ctx), p.settings, dryRun)
				if a.asJSON {
					return cmp.Or(err, printJSON(a.stdout, append([]admin.Change{}, changes...)))
				}
				for _, c := range changes {
					say(a.stdout, "%s", changeText(c, dryRun))
				}
				if err == nil && len(changes) == 0 {
					say(a.stdout, "nothing to change")
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print what would change, and change nothing")
	a.jsonVar(cmd)
	return cmd
}

// withPlan reads and checks a file, replaces the global flags by the file's, and calls do.
func (a *app) withPlan(ctx context.Context, path string, given givenValues, do func(context.Context, *plan) error) error {
	file, err := a.readSettingsFile(path, given)
	if err != nil {
		return err
	}
	a.globals = file.globals
	a.makeLog()
	c, err := a.open(ctx)
	if err != nil {
		return usagef("%s: %w", path, err)
	}
	defer c.Close()
	h := a.newHost(c)
	defer h.close()
	h.dir, h.stopping, h.monitor = file.dir, ctx.Done(), metrics.New(c)
	p, err := file.plan(ctx, h)
	if err != nil {
		return err
	}
	return do(ctx, p)
}

func changeText(c admin.Change, dryRun bool) string {
	set, removed := "set", "removed"
	if dryRun {
		set, removed = "would set", "would remove"
	}
	switch {
	case c.Action == admin.Keep:
		return fmt.Sprintf("kept the %s as somebody has changed it: %s, where the file has %s", c.Setting, cmp.Or(c.From, "none"), c.To)
	case c.Action == admin.Remove:
		return fmt.Sprintf("%s the %s, which was %s", removed, c.Setting, c.From)
	case c.From == "":
		return fmt.Sprintf("%s the %s to %s", set, c.Setting, c.To)
	default:
		return fmt.Sprintf("%s the %s to %s, from %s", set, c.Setting, c.To, c.From)
	}
}
