package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/internal/textfmt"
)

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

// dueVars adds --in and --at, which give a due time. With neither, the job is due now.
func dueVars(cmd *cobra.Command, in *time.Duration, at *time.Time) {
	cmd.Flags().Var(delayValue{in}, "in", "run this long from now, such as 90s, 10m or 1d12h")
	cmd.Flags().Var(instantValue{at}, "at", `run at this time: RFC 3339, local "2027-05-02 20:55:20", or Unix seconds or milliseconds`)
	exclusive(cmd, "in", "at")
}

// delayValue is a flag for a duration that may also be zero or negative.
type delayValue struct{ *time.Duration }

func (delayValue) Type() string { return "duration" }

func (v delayValue) Set(text string) (err error) {
	*v.Duration, err = textfmt.ParseDuration(text)
	return err
}

// instantValue is a flag for a point in time.
type instantValue struct{ time *time.Time }

func (instantValue) Type() string { return "time" }

func (v instantValue) String() string {
	if v.time.IsZero() {
		return ""
	}
	return textfmt.FormatInstant(*v.time)
}

func (v instantValue) Set(text string) (err error) {
	*v.time, err = textfmt.ParseInstant(text, time.Local)
	return err
}
