// Command dueq runs the movers and workers of a delayed-job queue on Redis, and
// schedules and inspects its jobs. Run "dueq --help" for the commands.
package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/view"
)

func main() {
	if os.Getpid() == 1 {
		code, err := runAsInit()
		if err != nil {
			say(os.Stderr, "dueq: run as process 1: %v", err)
			code = exitFailed
		}
		os.Exit(code)
	}

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	os.Exit(a.run(a.followSignals(), os.Args[1:]))
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "dueq",
		Short: "Run jobs at the time they are due",
		Long: `dueq runs jobs at the time they are due, on Redis.

Most flags have an environment variable: DUEQ_REDIS for --redis, DUEQ_LOG_LEVEL for
--log-level, and so on. The exit code is 0 on success, 1 on failure and 2 for wrong usage.`,
		Example: `  dueq worker --with-mover --exec ./close-order.sh
  dueq schedule order.close --key 1042 --in 10m --payload '{"id":1042}'
  dueq job find 1042`,
		Version:           view.ThisBuild().Version,
		Args:              exactArgs(),
		PersistentPreRunE: a.prepare,
		RunE:              func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SilenceErrors:     true,
		SilenceUsage:      true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	a.add(root.PersistentFlags())

	root.AddCommand(
		newDemoCommand(a),
		newDevCommand(a),
		newRunCommand(a),
		newApplyCommand(a),
		newMoverCommand(a),
		newWorkerCommand(a),
		newScheduleCommand(a),
		newImportCommand(a),
		newExportCommand(a),
		group("job", "Inspect and change jobs",
			newJobShowCommand(a), newJobFindCommand(a), newJobListCommand(a), newJobErrorsCommand(a),
			newJobCancelCommand(a), newJobRescheduleCommand(a), newJobRetryCommand(a), newJobSignalCommand(a)),
		group("tag", "Count and cancel jobs by tag", newTagShowCommand(a), newTagCancelCommand(a)),
		group("queue", "Inspect, pause, limit, purge and remove queues",
			newQueueListCommand(a), newQueueGroupsCommand(a), newQueuePauseCommand(a), newQueueResumeCommand(a),
			newQueueLimitCommand(a), newQueuePurgeCommand(a), newQueueRemoveCommand(a), newQueueForgetNamesCommand(a)),
		newCronCommand(a),
		newRecoverCommand(a),
		group("relay", "Take jobs from an outbox, or from an existing sorted set or table",
			newRelayOutboxCommand(a), newRelayZsetCommand(a), newRelaySQLCommand(a)),
		newServeCommand(a),
		newActivityCommand(a),
		newDoctorCommand(a),
		newHealthCommand(a),
		newVersionCommand(a),
	)
	a.addCompletion(root)
	return root
}

// group returns a command that only has subcommands. Its examples are the first of each subcommand.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var names, examples []string
	for _, c := range commands {
		first, _, _ := strings.Cut(c.Example, "\n")
		names, examples = append(names, c.Name()), append(examples, first)
	}
	cmd := &cobra.Command{
		Use: name, Short: short, Example: strings.Join(examples, "\n"), Args: exactArgs(),
		RunE: func(*cobra.Command, []string) error {
			return usagef("%s needs a command: %s", name, strings.Join(names, ", "))
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

func newVersionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show the versions of this build and of its record format",
		Example: "  dueq version",
		Args:    exactArgs(),
		RunE: func(*cobra.Command, []string) error {
			b := view.ThisBuild()
			if a.asJSON {
				return printJSON(a.stdout, b)
			}
			say(a.stdout, "dueq %s, record format %d, %s %s", b.Version, b.Format, b.Go, b.Platform)
			return nil
		},
	}
	a.jsonVar(cmd)
	return cmd
}
