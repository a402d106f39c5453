package main

import (
	"time"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/spf13/cobra"
)

// when is a due time as --in or --at gives it. The zero value means now.
type when struct {
	in delayValue
	at instantValue
}

func (w *when) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&w.in, "in", "run this long from now, such as 90s, 10m or 1d12h")
	cmd.Flags().Var(&w.at, "at", `run at this time: RFC 3339, local "2027-05-02 20:55:20", or Unix seconds or milliseconds`)
	exclusive(cmd, "in", "at")
}

type delayValue struct{ time.Duration }

func (*delayValue) Type() string { return "duration" }

func (v *delayValue) Set(text string) (err error) {
	v.Duration, err = textfmt.ParseDuration(text)
	return err
}

type instantValue struct{ time time.Time }

func (*instantValue) Type() string { return "time" }

func (v *instantValue) String() string {
	if v.time.IsZero() {
		return ""
	}
	return textfmt.FormatInstant(v.time)
}

func (v *instantValue) Set(text string) (err error) {
	v.time, err = textfmt.ParseInstant(text, time.Local)
	return err
}
