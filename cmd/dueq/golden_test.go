package main

import (
	"fmt"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/internal/testkit"
)

func TestCommandsAndFlagsChangeOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	var (
		lines []string
		visit func(*cobra.Command)
	)
	visit = func(cmd *cobra.Command) {
		cmd.DisableFlagsInUseLine = true
		lines = append(lines, cmd.UseLine())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			line := fmt.Sprintf("%s --%s", cmd.CommandPath(), f.Name)
			lines = append(lines, fmt.Sprintf("%s %s, default %q", line, f.Value.Type(), f.DefValue))
			if f.Shorthand != "" {
				lines = append(lines, line+" or -"+f.Shorthand)
			}
			if f.Annotations[noEnvKey] == nil {
				lines = append(lines, line+" or "+envName(f.Name))
			}
			if choice, ok := f.Value.(choiceValue); ok {
				for _, word := range choice.choices {
					lines = append(lines, line+"="+word)
				}
			}
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRootCommand(&app{}))
	testkit.Golden(t, "testdata/flags.txt", lines)
}
