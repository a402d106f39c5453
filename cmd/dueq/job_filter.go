package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// filterFlags select jobs of one queue.
type filterFlags struct {
	chosen   jobs.Filter
	from, to instantValue
	flags    *pflag.FlagSet
}

func (f *filterFlags) add(cmd *cobra.Command, states ...string) {
	queueVar(cmd, &f.chosen.Queue)
	f.addWithoutQueue(cmd.Flags(), states...)
}

func (f *filterFlags) addWithoutQueue(flags *pflag.FlagSet, states ...string) {
	f.flags = flags
	choiceVar(flags, (*string)(&f.chosen.State), "state", "", "only jobs in this state", states...)
	flags.Var(onceValue{&f.chosen.Kind}, "kind", "only kinds that match this `pattern`, * standing for any text")
	flags.Var(onceValue{&f.chosen.KeyPrefix}, "key-prefix", "only keys that start with this `text`")
	flags.Var(onceValue{&f.chosen.Group}, "group", "only jobs of the group with this `name`")
	flags.Var(onceValue{&f.chosen.Tag}, "tag", "only jobs that have this `tag`")
	flags.Var(onceValue{&f.chosen.Error}, "error", "only jobs whose error holds this `text`")
	flags.Var(onceValue{&f.chosen.ErrorID}, "error-id", "only jobs with the error that has this `id` in 'dueq job errors'")
	flags.Var(&f.from, "from", "only jobs that are due, or died, at this time or later")
	flags.Var(&f.to, "to", "only jobs that are due, or died, before this time")
}

// A onceValue refuses a second value. To drop the first would widen a filter that was meant to be narrow.
type onceValue struct{ text *string }

func (onceValue) Type() string     { return "string" }
func (v onceValue) String() string { return *v.text }

func (v onceValue) Set(text string) error {
	if *v.text != "" {
		return errors.New("this filter takes one value, and is given twice")
	}
	*v.text = text
	return nil
}

func (f *filterFlags) filter() jobs.Filter {
	filter := f.chosen
	filter.From, filter.To = f.from.time, f.to.time
	return filter
}

var filterNames = []string{"state", "kind", "key-prefix", "group", "tag", "error", "error-id", "from", "to"}

// narrows reports whether a filter is on the command line. An environment variable also filters,
// but it may be meant for another command, so the safety checks do not count it.
func (f *filterFlags) narrows() bool {
	return slices.ContainsFunc(filterNames, func(name string) bool { return typed(f.flags, name) })
}

var allStates = []string{string(jobs.Scheduled), string(jobs.Ready), string(jobs.Processing), string(jobs.Dead), string(jobs.Retrying)}

// A jobChoice is one job, as KIND KEY, or with --all those that the filter selects.
type jobChoice struct {
	filterFlags
	all, dryRun bool
}

func (s *jobChoice) addTo(cmd *cobra.Command, states ...string) {
	s.add(cmd, states...)
	describeAsJobQueue(cmd)
	cmd.Flags().BoolVar(&s.all, "all", false, "in place of KIND KEY, all jobs that the other flags select, of --queue or else the queue default")
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "with --all, count the jobs and change nothing")
	withoutEnv(cmd, "all")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case s.all && len(args) > 0:
			return usagef("give KIND KEY or --all, not both")
		case s.all:
			return nil
		case s.dryRun || s.narrows():
			return usagef("--dry-run and the filters are for changing many jobs: give --all in place of KIND KEY")
		}
		if err := exactArgs("KIND", "KEY")(cmd, args); err != nil {
			return usageError{err}
		}
		return nil
	}
}

func bulkOptions(dryRun bool) []jobs.BulkOption {
	if dryRun {
		return []jobs.BulkOption{jobs.DryRun()}
	}
	return nil
}

// sayChanged reports a change to many jobs, which may have failed part way.
func (a *app) sayChanged(s *jobChoice, do, did string, n int, err error) error {
	if s.dryRun {
		did = "would " + do
	}
	if err == nil || n > 0 {
		say(a.stdout, "%s %s in queue %s", did, textfmt.Count(n, "job"), s.chosen.Queue)
	}
	return err
}
