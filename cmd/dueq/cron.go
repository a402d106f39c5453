package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func newCronCommand(a *app) *cobra.Command {
	show := a.cronCommand("show", "Show one recurring job, with its next ticks", a.showCron)
	a.jsonVar(show)
	return group("cron", "Manage recurring jobs",
		newCronSetCommand(a),
		newCronListCommand(a),
		show,
		a.cronCommand("run", "Run a recurring job once now, without changing its ticks", a.runCron),
		a.cronCommand("pause", "Pause a recurring job; it stays paused even if it is set again", a.pauseOrResumeCron("pause")),
		a.cronCommand("resume", "Resume a recurring job; ticks during the pause make no jobs", a.pauseOrResumeCron("resume")),
		a.cronCommand("remove", "Remove a recurring job; the jobs it has made stay", a.removeCron))
}

func newCronSetCommand(a *app) *cobra.Command {
	var given cronFlags
	cmd := &cobra.Command{
		Use:   "set NAME SPEC",
		Short: "Create or replace a recurring job",
		Long: `Create a recurring job. SPEC is five fields (minute, hour, day, month, weekday), six with
seconds first, a shorthand such as @hourly or @daily, or '@every 90s'.

Setting a name again replaces its recurring job. The next tick stays the same, unless
SPEC or --zone changes.`,
		Example: `  dueq cron set nightly-report '30 3 * * *' --kind report --zone Europe/Berlin
  dueq cron set sync '@every 90s' --kind stock.sync --skip-overlap`,
		Args: exactArgs("NAME", "SPEC"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			given.cron.Name, given.cron.Spec = args[0], args[1]
			cron, job, err := given.read(ctx, a)
			if err != nil {
				return err
			}
			info, err := c.SetCron(ctx, cron, job)
			switch {
			case err != nil:
				return err
			case a.asJSON:
				return printJSON(a.stdout, view.CronOf(info))
			}
			say(a.stdout, "set %s in queue %s, next %s", info.Name, info.Job.Queue, nextText(info))
			return nil
		}),
	}
	given.add(cmd)
	a.jsonVar(cmd)
	return cmd
}

// cronFlags describe a recurring job.
type cronFlags struct {
	cron jobs.Cron
	job  jobFlags
}

func (f *cronFlags) add(cmd *cobra.Command) {
	f.job.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.job.request.Kind, "kind", "", "kind of the jobs (default NAME)")
	withoutEnv(cmd, "kind") // DUEQ_KIND is a worker's pattern
	flags.StringVar(&f.cron.Zone, "zone", "", "IANA time zone of SPEC, such as America/New_York (default UTC; required if this host is not on UTC)")
	flags.BoolVar(&f.cron.SkipMissed, "skip-missed", false, "after downtime, fire no catch-up job")
	flags.BoolVar(&f.cron.SkipOverlap, "skip-overlap", false, "skip a tick while the last job is unfinished")
}

func (f *cronFlags) read(ctx context.Context, a *app) (jobs.Cron, jobs.Request, error) {
	job, err := f.job.read(ctx, a)
	if f.cron.Zone == "" && !strings.HasPrefix(strings.TrimSpace(f.cron.Spec), "@every") && !isOnUTC() {
		err = usagef("this host is not on UTC, so the spec could mean either time: give --zone, such as --zone UTC or --zone Europe/Berlin")
	}
	job.Kind = cmp.Or(job.Kind, f.cron.Name)
	return f.cron, job, err
}

// isOnUTC reports whether the host's time is UTC, in winter and in summer.
func isOnUTC() bool {
	_, now := time.Now().Zone()
	_, inHalfAYear := time.Now().AddDate(0, 6, 0).Zone()
	return now == 0 && inHalfAYear == 0
}

func newCronListCommand(a *app) *cobra.Command {
	var (
		limit  int
		cursor string
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the recurring jobs of every queue, with their next ticks",
		Example: `  dueq cron list
  dueq cron list --limit 100`,
		Args: exactArgs(),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, _ []string) (err error) {
			if cursor != "" {
				limit = cmp.Or(limit, 100)
			}
			page, err := admin.New(c).Crons(ctx, cursor, limit)
			switch {
			case a.asJSON:
				err = cmp.Or(printJSON(a.stdout, view.Each(page.Crons, view.CronOf)), err)
			case len(page.Crons) > 0:
				err = cmp.Or(err, a.printCrons(page.Crons...))
			case err == nil && cursor != "":
				say(a.stdout, "no more recurring jobs")
			case err == nil:
				say(a.stdout, "no recurring jobs in namespace %s: `dueq cron set` makes one", a.config.Namespace)
			}
			if page.Next != "" {
				say(a.stderr, "there are more: give --limit %d --cursor %s", limit, page.Next)
			}
			return err
		}),
	}
	a.jsonVar(cmd)
	countVar(cmd.Flags(), &limit, "limit", 0, "list only this many, at most 1000")
	cmd.Flags().StringVar(&cursor, "cursor", "", "continue from the cursor that an earlier list printed")
	withoutEnv(cmd, "limit", "cursor") // DUEQ_LIMIT is for lists of jobs
	return cmd
}

// printCrons prints a table, and returns the error of the first recurring job that cannot be read.
func (a *app) printCrons(crons ...jobs.CronInfo) (err error) {
	t := table{{"QUEUE", "NAME", "SPEC", "ZONE", "KIND", "MISSED", "SKIPPED", "NEXT"}}
	for _, cron := range crons {
		t.add(cron.Job.Queue, cron.Name, cron.Spec, cron.Zone, cron.Job.Kind, strconv.Itoa(cron.Missed), strconv.Itoa(cron.Skipped), nextText(cron))
		err = cmp.Or(err, cron.Err)
	}
	return cmp.Or(t.print(a.stdout), err)
}

// A cronAction is what a command does with one recurring job.
type cronAction func(ctx context.Context, c *jobs.Client, queue, name string) error

// cronCommand returns the command `dueq cron VERB NAME`.
func (a *app) cronCommand(verb, short string, do cronAction) *cobra.Command {
	var queue string
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   short,
		Example: "  dueq cron " + verb + " nightly-report",
		Args:    exactArgs("NAME"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			return do(ctx, c, queue, args[0])
		}),
	}
	queueVar(cmd, &queue)
	return cmd
}

func (a *app) showCron(ctx context.Context, c *jobs.Client, queue, name string) error {
	info, found, err := admin.New(c).Cron(ctx, queue, name)
	switch {
	case err != nil || !found:
		return cronFailure(ctx, c, queue, name, err)
	case a.asJSON:
		return printJSON(a.stdout, view.CronOf(info))
	default:
		return a.printCrons(info)
	}
}

// cronFailure returns err, or if that is nil, the error for a recurring job that was not found.
func cronFailure(ctx context.Context, c *jobs.Client, queue, name string, err error) error {
	if err != nil {
		return err
	}
	return cmp.Or(cronElsewhere(ctx, c, queue, name), fmt.Errorf("no recurring job %s in queue %s: `dueq cron list` has those of every queue", name, queue))
}

// cronElsewhere returns an error that names the queue to give, if another has the recurring job.
func cronElsewhere(ctx context.Context, c *jobs.Client, queue, name string) error {
	others, _ := admin.New(c).Crons(ctx, "", 0) // a hint is not worth failing for
	for _, other := range others.Crons {
		if other.Name == name && other.Job.Queue != queue {
			return fmt.Errorf("%s is not in queue %s, but in another: give --queue %s", name, queue, other.Job.Queue)
		}
	}
	return nil
}

func (a *app) runCron(ctx context.Context, c *jobs.Client, queue, name string) error {
	job, found, err := c.RunCron(ctx, queue, name, "")
	if err != nil || !found {
		return cronFailure(ctx, c, queue, name, err)
	}
	say(a.stdout, "created %s, due now", jobName(job))
	return nil
}

// pauseOrResumeCron returns the action for the verb "pause" or "resume".
func (a *app) pauseOrResumeCron(verb string) cronAction {
	return func(ctx context.Context, c *jobs.Client, queue, name string) error {
		found, err := admin.New(c).PauseCron(ctx, queue, name, verb == "pause")
		if err != nil || !found {
			return cronFailure(ctx, c, queue, name, err)
		}
		say(a.stdout, "%sd %s in queue %s", verb, name, queue)
		return nil
	}
}

func (a *app) removeCron(ctx context.Context, c *jobs.Client, queue, name string) error {
	found, err := c.RemoveCron(ctx, queue, name)
	if err != nil {
		return err
	}
	if found {
		say(a.stdout, "removed %s from queue %s", name, queue)
		return nil
	}
	if err := cronElsewhere(ctx, c, queue, name); err != nil {
		return err
	}
	say(a.stdout, "%s not found in queue %s", name, queue)
	return nil
}

// nextText lists a recurring job's next ticks.
func nextText(cron jobs.CronInfo) string {
	ticks := cron.Next
	if cron.Paused {
		return "none: it is paused"
	} else if len(ticks) == 0 {
		return "?"
	}
	texts := make([]string, len(ticks))
	for i, tick := range ticks {
		texts[i] = textfmt.FormatInstant(tick)
	}
	texts[0] += " (" + fromNow(ticks[0]) + ")"
	return strings.Join(texts, ", ")
}
