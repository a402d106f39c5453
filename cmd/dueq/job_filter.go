package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// filterFlags select jobs of one queue.
type filterFlags struct {
	filter jobs.Filter
	flags  *pflag.FlagSet
}

func (f *filterFlags) add(cmd *cobra.Command, states ...string) {
	queueVar(cmd, &f.filter.Queue)
	f.addWithoutQueue(cmd.Flags(), states...)
}

func (f *filterFlags) addWithoutQueue(flags *pflag.FlagSet, states ...string) {
	f.flags = flags
	choiceVar(flags, (*string)(&f.filter.State), "state", "", "only jobs in this state", states...)
	flags.Var(onceValue{&f.filter.Kind}, "kind", "only kinds that match this `pattern`, in which * matches any text")
	flags.Var(onceValue{&f.filter.KeyPrefix}, "key-prefix", "only keys that start with this `text`")
	flags.Var(onceValue{&f.filter.Group}, "group", "only jobs of the group with this `name`")
	flags.Var(onceValue{&f.filter.Tag}, "tag", "only jobs that have this `tag`")
	flags.Var(onceValue{&f.filter.Error}, "error", "only jobs whose error contains this `text`")
	flags.Var(onceValue{&f.filter.ErrorID}, "error-id", "only jobs with the error that has this `id` in 'dueq job errors'")
	flags.Var(instantValue{&f.filter.From}, "from", "only jobs that are due, or died, at this time or later")
	flags.Var(instantValue{&f.filter.To}, "to", "only jobs that are due, or died, before this time")
}

// A onceValue is a flag that refuses a second value. If the second value replaced the first, the
// filter could select more jobs than the user meant.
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

var filterNames = []string{"state", "kind", "key-prefix", "group", "tag", "error", "error-id", "from", "to"}

// hasTypedFilter reports whether a filter is on the command line. An environment variable also filters,
// but it may be meant for another command, so the safety checks do not count it.
func (f *filterFlags) hasTypedFilter() bool {
	return slices.ContainsFunc(filterNames, func(name string) bool { return typed(f.flags, name) })
}

// hasNarrowFilter is like hasTypedFilter, but a --kind that matches everything does not count.
func (f *filterFlags) hasNarrowFilter() bool {
	return slices.ContainsFunc(filterNames, func(name string) bool {
		return typed(f.flags, name) && (name != "kind" || strings.Trim(f.filter.Kind, "*") != "")
	})
}

var allStates = []string{string(jobs.Scheduled), string(jobs.Ready), string(jobs.Processing), string(jobs.Dead), string(jobs.Retrying)}

// A jobChoice names the jobs to change: one job as KIND KEY or, with --all, every job that the
// filter selects.
type jobChoice struct {
	filterFlags
	all, dryRun bool
}

func (s *jobChoice) addTo(cmd *cobra.Command, states ...string) {
	s.add(cmd, states...)
	describeAsJobQueue(cmd)
	cmd.Flags().BoolVar(&s.all, "all", false, "in place of KIND KEY, all jobs that the filters select in --queue, or without it in the queue named default")
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "with --all, count the jobs and change nothing")
	withoutEnv(cmd, "all")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case s.all && len(args) > 0:
			return usagef("give KIND KEY or --all, not both")
		case s.all:
			return nil
		case s.dryRun || s.hasTypedFilter():
			return usagef("--dry-run and the filters are for changing many jobs: give --all in place of KIND KEY")
		}
		if err := exactArgs("KIND", "KEY")(cmd, args); err != nil {
			return usageError{err}
		}
		return nil
	}
}

// A bulkChange is [jobs.Client.CancelAll] or [jobs.Client.RetryAll].
type bulkChange func(context.Context, jobs.Filter, ...jobs.BulkOption) (int, error)

// changeAll changes the selected jobs. It prints their number, also if the change failed part way.
func (a *app) changeAll(ctx context.Context, c *jobs.Client, s *jobChoice, change bulkChange, verb, pastTense string) error {
	if err := admin.New(c).CheckQueueExists(ctx, s.filter.Queue); err != nil {
		return err
	}
	var opts []jobs.BulkOption
	if s.dryRun {
		opts, pastTense = append(opts, jobs.DryRun()), "would "+verb
	}
	n, err := change(ctx, s.filter, opts...)
	if err == nil || n > 0 {
		say(a.stdout, "%s %s in queue %s", pastTense, textfmt.Count(n, "job"), s.filter.Queue)
	}
	return err
}
