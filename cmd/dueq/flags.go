package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/jobs"
)

// The keys of a flag's annotations.
const (
	excludesKey = "dueq-excludes" // see exclusive
	noEnvKey    = "dueq-no-env"   // see withoutEnv
	oneNameKey  = "dueq-one-name" // see oneName
)

func annotate(cmd *cobra.Command, flag, key, value string) {
	_ = cmd.Flags().SetAnnotation(flag, key, []string{value}) // it fails only for an unknown flag
}

// envName returns the environment variable for a flag: DUEQ_LOG_LEVEL for --log-level.
func envName(flag string) string {
	return "DUEQ_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applyEnv gives flags that are not on the command line the values of their environment variables.
// The values never become defaults, which --help would print, password and all.
func applyEnv(flags *pflag.FlagSet, getenv func(string) string) error {
	var unset []*pflag.Flag
	flags.VisitAll(func(f *pflag.Flag) {
		hasEnv := f.Annotations[cobra.FlagSetByCobraAnnotation] == nil && f.Annotations[noEnvKey] == nil
		if !f.Changed && hasEnv && !slices.ContainsFunc(f.Annotations[excludesKey], flags.Changed) {
			unset = append(unset, f)
		}
	})
	for _, f := range unset {
		if value := getenv(envName(f.Name)); value != "" {
			if chars := f.Annotations[oneNameKey]; chars != nil && strings.ContainsAny(value, chars[0]) {
				return fmt.Errorf("%s is a list or pattern, as for a worker, and this command needs one name: give --%s", envName(f.Name), f.Name)
			}
			if err := f.Value.Set(value); err != nil {
				return fmt.Errorf("%s: %w", envName(f.Name), err)
			}
			f.Changed = true
		}
	}
	return nil
}

// exclusive makes it wrong usage to give both flags. Either flag on the command line overrides the
// other's environment variable.
func exclusive(cmd *cobra.Command, a, b string) {
	annotate(cmd, a, excludesKey, b)
	annotate(cmd, b, excludesKey, a)
}

// withoutEnv stops the named flags from reading environment variables. It is for flags that must be
// given on purpose, and not picked up from a variable meant for another command.
func withoutEnv(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		annotate(cmd, name, noEnvKey, "")
	}
}

// oneName makes a flag refuse an environment variable that contains any of chars. A worker's
// DUEQ_QUEUE=a,b would otherwise put jobs in a queue "a,b", which that worker never serves.
func oneName(cmd *cobra.Command, name, chars string) {
	annotate(cmd, name, oneNameKey, chars)
}

// typed reports whether a flag is on the command line, and not just set by its variable.
func typed(flags *pflag.FlagSet, name string) (is bool) {
	flags.Visit(func(f *pflag.Flag) { is = is || f.Name == name })
	return is
}

// checkFlags refuses flags that exclude each other, and empty values: those
// mostly come from an unset shell variable, and would silently mean the default.
func checkFlags(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		switch excluded := f.Annotations[excludesKey]; {
		case err != nil || !f.Changed:
		case slices.ContainsFunc(excluded, flags.Changed):
			err = fmt.Errorf("give --%s or --%s, not both", f.Name, excluded[0])
		case f.Name != "payload" && (f.Value.String() == "" || f.Value.String() == "[]"):
			err = fmt.Errorf("--%s is empty: give it a value, or leave the flag out", f.Name)
		}
	})
	return err
}

func queueVar(cmd *cobra.Command, p *string) {
	cmd.Flags().StringVar(p, "queue", jobs.DefaultQueue, "name of the queue")
	oneName(cmd, "queue", ",")
}

func (a *app) jsonVar(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
}

// exactArgs accepts the named arguments and no others.
func exactArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("missing %s: the form is %s", strings.Join(names[len(args):], " and "), cmd.UseLine())
		case len(args) > len(names) && cmd.HasSubCommands():
			cmd.SuggestionsMinimumDistance = 2
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %s (did you mean %q?)", quoteArg(args[0]), near[0])
			}
			return fmt.Errorf("unknown command %s", quoteArg(args[0]))
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %s: the form is %s, and a value with spaces needs quotes", quoteArg(args[len(names)]), cmd.UseLine())
		}
		return nil
	}
}

// queueArg accepts the one argument QUEUE. An empty one mostly comes from an unset shell variable,
// and would mean the default queue.
func queueArg(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && args[0] == "" {
		return errors.New("the queue name is empty: give one")
	}
	return exactArgs("QUEUE")(cmd, args)
}

// quoteArg hides what may be a password: a stray argument is often a Redis URL
// that lacks its flag.
func quoteArg(arg string) string {
	if at := strings.LastIndex(arg, "@"); at >= 0 {
		arg = "..." + arg[at:]
	}
	return fmt.Sprintf("%.60q", withoutPassword(arg))
}

var passwordSetting = regexp.MustCompile(`(?s)password\s*=.*`)

func withoutPassword(text string) string {
	return passwordSetting.ReplaceAllString(text, "password=...")
}
