package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/timetext"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/handlers"
	"github.com/dueq-go/dueq/pool"
)

func newWorkerCommand(a *app) *cobra.Command {
	var (
		cfg      = pool.Config{Abort: a.abort}
		settings moverFlags
		command  string
		patterns []string
	)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run jobs",
		Long: `Run jobs with the handlers of jobs/handlers, and other kinds with --exec.

The --exec command is run by the shell, with the payload on stdin and DUEQ_JOB_QUEUE,
DUEQ_JOB_KIND, DUEQ_JOB_KEY, DUEQ_JOB_ATTEMPT and DUEQ_JOB_DUE in its environment.
Exit 0 makes the job done, 65 makes it dead, and anything else retries it.

A signal stops the worker once its jobs have finished, or after --drain-timeout.
A second signal stops it at once. Unfinished jobs go back with no attempt used.`,
		Example: `  dueq worker --with-mover --exec ./handle.sh
  dueq worker --queue orders --queue mail --kind 'order.*' --exec 'php job.php' --timeout 1m`,
		Args: exactArgs(),
	}
	cmd.RunE = a.service(func(ctx context.Context, c *jobs.Client, _ []string) error {
		var r jobs.Registry
		handlers.Register(&r)
		switch {
		case strings.TrimSpace(command) != "":
			handleMatches(&r, handlers.Exec(command, a.stdout, a.stderr), cfg.Queues, patterns)
		case cmd.Flags().Changed("exec"):
			return usagef("--exec is blank, which would make every job done: give a command")
		case cmd.Flags().Changed("kind"):
			return usagef("--kind chooses the kinds for --exec: give --exec too")
		}
		if a.log.IsLevelEnabled(logrus.WarnLevel) {
			r.OnEvent(a.logOutcome)
		}
		cfg.Mover = settings.config()
		defer context.AfterFunc(ctx, func() { a.log.Info("stopping once the running jobs finish; a second signal stops at once") })()
		return pool.Run(ctx, c, &r, cfg)
	})

	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&cfg.Queues, "queue", []string{jobs.DefaultQueue}, "`name` of a queue to work on; repeat it for more")
	flags.StringVar(&command, "exec", "", "shell `command` for the kinds that have no handler")
	flags.StringSliceVar(&patterns, "kind", []string{"*"}, "`pattern` of the kinds for --exec, * standing for any text; repeat it for more")
	countVar(flags, &cfg.Concurrency, "concurrency", 10, "jobs of each queue that run at once")
	durationVar(flags, &cfg.Timeout, "timeout", 30*time.Minute, "how long one attempt may take")
	countVar(flags, &cfg.MaxAttempts, "max-attempts", 25, "failed attempts after which a job is dead")
	durationVar(flags, &cfg.MinBackoff, "min-backoff", time.Second, "delay after the first failure")
	durationVar(flags, &cfg.MaxBackoff, "max-backoff", 6*time.Hour, "most that the delay doubles to")
	durationVar(flags, &cfg.Lease, "lease", 10*time.Second, "how long this worker's jobs wait to be recovered if it dies")
	durationVar(flags, &cfg.DrainTimeout, "drain-timeout", 25*time.Second, "how long a stop waits for running jobs")
	flags.BoolVar(&cfg.WithMover, "with-mover", false, "run a mover too, so that no other process is needed")
	settings.add(flags, "mover-lease")

	cmd.AddCommand(newWorkerListCommand(a))
	return cmd
}

func handleMatches(r *jobs.Registry, handle jobs.Handler, queues, patterns []string) {
	for _, queue := range distinct(queues) {
		for _, pattern := range distinct(patterns) {
			r.HandleMatch(pattern, handle, jobs.Queue(queue))
		}
	}
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

// logOutcome logs the outcomes that the pool and the mover do not log themselves.
func (a *app) logOutcome(e jobs.Event) {
	level := logrus.InfoLevel
	switch e.Type {
	case jobs.EventDone, jobs.EventAgain, jobs.EventSnoozed, jobs.EventReleased:
	case jobs.EventFailed:
		level = logrus.WarnLevel
	default:
		return
	}
	if !a.log.IsLevelEnabled(level) {
		return
	}
	fields := logrus.Fields{"queue": e.Queue, "kind": e.Kind, "key": e.Key}
	if !e.Start.IsZero() {
		fields["attempt"], fields["took"] = e.Attempt, timetext.FormatDuration(e.End.Sub(e.Start))
		if e.Attempt == 1 {
			fields["late"] = timetext.FormatDuration(e.Start.Sub(e.Due))
		}
	}
	if e.Err != nil {
		fields[logrus.ErrorKey] = e.Err
	}
	a.log.WithFields(fields).Log(level, string(e.Type))
}
