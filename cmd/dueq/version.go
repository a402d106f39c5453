package main

import (
	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/view"
)

func newVersionCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show the versions of this build and of its record format",
		Example: "  dueq version",
		Args:    exactArgs(),
		RunE: func(*cobra.Command, []string) error {
			b := view.ThisBuild()
			if asJSON {
				return printJSON(a.stdout, b)
			}
			say(a.stdout, "dueq %s, record format %d, %s %s", b.Version, b.Format, b.Go, b.Platform)
			return nil
		},
	}
	jsonVar(cmd, &asJSON)
	return cmd
}
