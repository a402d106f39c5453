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

func newCronSetCommand(a *app) *cobra.Command {
	var (
		what   cronFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "set NAME SPEC",
		Short: "Make a job recur",
		Long: `Make a job recur. SPEC is five fields (minute, hour, day, month, weekday), six with
seconds first, @hourly, @daily and their like, or '@every 90s'.

Setting a name again replaces it. While SPEC and --zone stay the same, so does the next tick.`,
		Example: `  dueq cron set nightly-report '30 3 * * *' --kind report --zone Europe/Berlin
  dueq cron set sync '@every 90s' --kind stock.sync --skip-overlap`,
		Args: exactArgs("NAME", "SPEC"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			what.cron.Name, what.cron.Spec = args[0], args[1]
			cron, job, err := what.read(ctx, a)
			if err != nil {
				return err
			}
			info, err := c.SetCron(ctx, cron, job)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(a.stdout, view.CronOf(info))
			}
			say(a.stdout, "set %s in queue %s, next %s", info.Name, info.Job.Queue, nextText(info))
			return nil
		}),
	}
	what.add(cmd)
	jsonVar(cmd, &asJSON)
	return cmd
}

// cronFlags say what a recurring job is.
type cronFlags struct {
	cron jobs.Cron
	job  jobFlags
}

func (f *cronFlags) add(cmd *cobra.Command) {
	f.job.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.job.request.Kind, "kind", "", "kind of the jobs (default NAME)")
	withoutEnv(cmd, "kind") // DUEQ_KIND is a worker's pattern
	flags.StringVar(&f.cron.Zone, "zone", "", "IANA time zone of SPEC, such as America/New_York (default UTC, on a host that is on UTC)")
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
		asJSON bool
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
			case asJSON:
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
	jsonVar(cmd, &asJSON)
	countVar(cmd.Flags(), &limit, "limit", 0, "list only this many, at most 1000")
	cmd.Flags().StringVar(&cursor, "cursor", "", "go on from where a list with --limit ended")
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

func newCronShowCommand(a *app) *cobra.Command {
	var (
		queue  string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "show NAME",
		Short:   "Show one recurring job, with its next ticks",
		Example: `  dueq cron show nightly-report --json`,
		Args:    exactArgs("NAME"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			info, found, err := admin.New(c).Cron(ctx, queue, args[0])
			switch {
			case err != nil:
				return err
			case !found:
				return noSuchCron(queue, args[0])
			case asJSON:
				return printJSON(a.stdout, view.CronOf(info))
			default:
				return a.printCrons(info)
			}
		}),
	}
	queueVar(cmd, &queue)
	jsonVar(cmd, &asJSON)
	return cmd
}

func noSuchCron(queue, name string) error {
	return fmt.Errorf("no recurring job %s in queue %s: `dueq cron list` has those of every queue", name, queue)
}

func newCronRunCommand(a *app) *cobra.Command {
	var queue string
	cmd := &cobra.Command{
		Use:     "run NAME",
		Short:   "Make an extra job of a recurring one, due now; its ticks stay as they are",
		Example: `  dueq cron run nightly-report`,
		Args:    exactArgs("NAME"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			job, made, err := c.RunCron(ctx, queue, args[0], "")
			switch {
			case err != nil:
				return err
			case !made:
				return noSuchCron(queue, args[0])
			}
			say(a.stdout, "created %s, due now", name(job))
			return nil
		}),
	}
	queueVar(cmd, &queue)
	return cmd
}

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
	texts[0] += " (" + relative(ticks[0]) + ")"
	return strings.Join(texts, ", ")
}

func newCronRemoveCommand(a *app) *cobra.Command {
	var queue string
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Short:   "End a recurring job; the jobs it has made stay",
		Example: `  dueq cron remove nightly-report`,
		Args:    exactArgs("NAME"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			found, err := c.RemoveCron(ctx, queue, args[0])
			if err != nil {
				return err
			}
			if found {
				say(a.stdout, "removed %s from queue %s", args[0], queue)
				return nil
			}
			others, _ := admin.New(c).Crons(ctx, "", 0) // only for the hint
			for _, other := range others.Crons {
				if other.Name == args[0] {
					return fmt.Errorf("%s is not in queue %s, but in another: give --queue %s", args[0], queue, other.Job.Queue)
				}
			}
			say(a.stdout, "%s not found in queue %s", args[0], queue)
			return nil
		}),
	}
	queueVar(cmd, &queue)
	return cmd
}
