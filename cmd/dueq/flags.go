package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// rivalKey annotates a flag with the flag that it excludes.
const rivalKey = "dueq-rival"

// noEnvKey annotates a flag that has no environment variable.
const noEnvKey = "dueq-no-env"

// oneNameKey annotates a flag that takes one name. Its value is the characters that would make the
// flag's variable a list or pattern, as a worker takes.
const oneNameKey = "dueq-one-name"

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
		if !f.Changed && hasEnv && !slices.ContainsFunc(f.Annotations[rivalKey], flags.Changed) {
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
	_ = cmd.Flags().SetAnnotation(a, rivalKey, []string{b}) // it fails only for a name that is no flag
	_ = cmd.Flags().SetAnnotation(b, rivalKey, []string{a})
}

// withoutEnv stops the named flags from reading environment variables. It is for flags that must be
// given on purpose, and not picked up from a variable meant for another command.
func withoutEnv(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		_ = cmd.Flags().SetAnnotation(name, noEnvKey, []string{}) // it fails only for a name that is no flag
	}
}

// oneName makes a flag refuse an environment variable that contains any of chars. A worker's
// DUEQ_QUEUE=a,b would otherwise put jobs in a queue "a,b", which that worker never serves.
func oneName(cmd *cobra.Command, name, chars string) {
	_ = cmd.Flags().SetAnnotation(name, oneNameKey, []string{chars}) // it fails only for a name that is no flag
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
		switch rivals := f.Annotations[rivalKey]; {
		case err != nil || !f.Changed:
		case slices.ContainsFunc(rivals, flags.Changed):
			err = fmt.Errorf("give --%s or --%s, not both", f.Name, rivals[0])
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

func jsonVar(cmd *cobra.Command, p *bool) {
	cmd.Flags().BoolVar(p, "json", false, "print JSON")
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

// durationValue is a flag for a duration above zero, days allowed.
type durationValue struct{ *time.Duration }

func durationVar(flags *pflag.FlagSet, p *time.Duration, name string, value time.Duration, usage string) {
	*p = value
	flags.Var(durationValue{p}, name, usage)
}

func (durationValue) Type() string { return "duration" }

func (v durationValue) String() string {
	if *v.Duration == 0 {
		return "0" // pflag prints no default for this
	}
	// The text must be exact: `dueq run` parses it again, and compares it at a reload.
	short := textfmt.FormatDuration(*v.Duration)
	if parsed, _ := textfmt.ParseDuration(short); parsed == *v.Duration {
		return short
	}
	return v.Duration.String()
}

func (v durationValue) Set(text string) (err error) {
	*v.Duration, err = textfmt.ParseDuration(text)
	if err == nil && *v.Duration <= 0 {
		return errors.New("give a duration above zero")
	}
	return err
}

// countValue is a flag for a whole number from 1.
type countValue struct{ n *int }

func countVar(flags *pflag.FlagSet, p *int, name string, value int, usage string) {
	*p = value
	flags.Var(countValue{p}, name, usage)
}

func (countValue) Type() string     { return "int" }
func (v countValue) String() string { return strconv.Itoa(*v.n) }

func (v countValue) Set(text string) (err error) {
	*v.n, err = strconv.Atoi(text)
	if err != nil || *v.n < 1 {
		return errors.New("give a whole number, 1 or more")
	}
	return nil
}

// replicasValue is a flag for [jobs.Config.Replicas].
type replicasValue struct{ n *int }

func (replicasValue) Type() string { return "int" }

func (v replicasValue) String() string {
	if *v.n < 0 {
		return "none"
	}
	return strconv.Itoa(*v.n)
}

func (v replicasValue) Set(text string) (err error) {
	if *v.n, err = strconv.Atoi(text); text == "none" {
		*v.n = -1
	} else if err != nil || *v.n < -1 {
		return errors.New("give a whole number, or none")
	}
	return nil
}

// choiceValue is a flag for one of a few words.
type choiceValue struct {
	word    *string
	choices []string
}

func choiceVar(flags *pflag.FlagSet, p *string, name, value, usage string, choices ...string) {
	*p = value
	flags.Var(choiceValue{p, choices}, name, usage+": "+strings.Join(choices, ", "))
}

func (choiceValue) Type() string     { return "string" }
func (v choiceValue) String() string { return *v.word }

func (v choiceValue) Set(text string) error {
	*v.word = strings.ToLower(text)
	if !slices.Contains(v.choices, *v.word) {
		return fmt.Errorf("give one of %s", strings.Join(v.choices, ", "))
	}
	return nil
}
