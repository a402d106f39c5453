package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func newScheduleCommand(a *app) *cobra.Command {
	var (
		given    jobFlags
		wait     bool
		debounce debounceFlags
	)
	cmd := &cobra.Command{
		Use:   "schedule KIND",
		Short: "Schedule a job",
		Long: `Schedule a job. Without --in or --at it is due now.

If the key already has a job of this kind, that job is kept, unless you give --replace
or --debounce. A dead job is replaced, unless it has steps, --unique-for or --ordered.

With --debounce the latest call's payload wins. Calls made while the job is running
leave one follow-up job, which starts after that run.`,
		Example: `  dueq schedule order.close --key 1042 --in 10m --payload '{"id":1042}'
  dueq schedule report --queue mail --at '2027-05-02 20:55:20' --payload-file report.json
  dueq schedule webhook --group merchant-7 --ordered --payload '{"event":"paid"}'
  dueq schedule reindex --key product-9 --debounce 5s --debounce-most 1m`,
		Args: exactArgs("KIND"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) error {
			a.keepUnanswered(c)
			job, err := given.read(ctx, a)
			if err != nil {
				return err
			}
			job.Kind = args[0]
			if job.Debounce, err = debounce.times(); err != nil {
				return err
			}
			if wait && job.Debounce != nil {
				return usagef("--wait follows one job, and debounced calls share theirs: give one of --wait and --debounce")
			}
			// --debounce and --unique-for need the caller's own key, so they get no random key.
			hasRandomKey := job.Key == "" && job.Debounce == nil && job.UniqueFor == 0
			if hasRandomKey {
				job.Key = record.NewKey()
			}
			receipts, err := c.Schedule(ctx, job)
			if hasRandomKey && errors.Is(err, jobs.ErrOutcomeUnknown) {
				return fmt.Errorf("%w; to repeat this without making a second job, add --key=%s", err, job.Key)
			} else if err != nil {
				return err
			}
			r := receipts[0]
			var existing jobs.Info
			if r.Status == jobs.Duplicate {
				existing, _, _ = c.Get(ctx, r.Ref) // the schedule has succeeded, even if this fails
			}
			switch {
			case a.isOwnJob(existing):
				return usagef("%s is running in this command's own worker, so its key is taken and nothing was scheduled: "+
					"a handler that schedules its own next run needs --replace, which is what Again does in Go", jobName(r.Ref))
			case wait:
				return a.await(ctx, c, r)
			case a.asJSON:
				return printJSON(a.stdout, view.ReceiptOf(r))
			case !r.TakenUntil.IsZero():
				say(a.stdout, "duplicate: %s is done, and keeps its key until %s; --replace schedules it anyway", jobName(r.Ref), timeText(r.TakenUntil))
			case existing.State == jobs.Dead:
				say(a.stdout, "duplicate: %s is dead, and keeps its key; `dueq job retry` runs it again, and --replace starts afresh", jobName(r.Ref))
			case r.Status == jobs.Duplicate && existing.State == "":
				say(a.stdout, "duplicate: %s was scheduled before, and has ended", jobName(r.Ref))
			case r.Status == jobs.Duplicate:
				say(a.stdout, "duplicate: kept the existing %s, due %s; --replace replaces it", jobName(r.Ref), timeText(r.Due))
			default:
				say(a.stdout, "%s %s, due %s", r.Status, jobName(r.Ref), timeText(r.Due))
			}
			return nil
		}),
	}
	given.add(cmd)
	dueVars(cmd, &given.request.In, &given.request.At)
	a.jsonVar(cmd)
	flags := cmd.Flags()
	flags.StringVar(&given.request.Key, "key", "", "the job's key, such as an order number (default random)")
	flags.BoolVar(&given.request.Replace, "replace", false, "replace the key's job, if it has one")
	flags.BoolVar(&wait, "wait", false, "wait for the job to end, and print its result; exit 1 unless it is done")
	flags.Var(instantValue{&given.request.StartBy}, "start-by", "expire, rather than start after this time")
	exclusive(cmd, "start-by", "start-within")
	flags.StringVar(&debounce.quiet, "debounce", "", "run this `duration` after the latest call for the key; 0s runs now, or after the current run")
	durationVar(flags, &debounce.most, "debounce-most", 0, "with --debounce, run no later than this after the first call (default no bound)")
	flags.BoolVar(&given.request.Gather, "gather", false, "with --debounce, join the calls' payloads, which are JSON arrays, instead of replacing them")
	durationVar(flags, &given.request.UniqueFor, "unique-for", 0, "keep the key taken for this long after the job is done")
	return cmd
}

// isOwnJob reports whether this process is run by the job's handler. No variable names the job
// of a resident or batch command, so there every job of the same worker counts.
func (a *app) isOwnJob(job jobs.Info) bool {
	worker, key := a.getenv(workerVariable), a.getenv("DUEQ_JOB_KEY")
	isSame := key == "" || job.Ref == jobs.Ref{Queue: a.getenv("DUEQ_JOB_QUEUE"), Kind: a.getenv("DUEQ_JOB_KIND"), Key: key}
	return job.State == jobs.Processing && worker != "" && strings.HasPrefix(job.Worker, worker) && isSame
}

// await waits for a job to end. It prints the job's result byte for byte or, with --json, how the
// job ended.
func (a *app) await(ctx context.Context, c *jobs.Client, r jobs.Receipt) error {
	say(a.stderr, "waiting for %s", jobName(r.Ref))
	result, err := jobs.Await[[]byte](ctx, c, r)
	if end, failure := view.EndOf(result, err); a.asJSON && failure == nil {
		return cmp.Or(printJSON(a.stdout, end), err)
	}
	if err == nil {
		_, err = a.stdout.Write(result)
	}
	return err
}

// debounceFlags are the debounce flags. The quiet time is text, to tell "0s" from a flag that was
// not given.
type debounceFlags struct {
	quiet string
	most  time.Duration
}

func (f debounceFlags) times() (times *jobs.DebounceTimes, err error) {
	if f.quiet == "" {
		if f.most > 0 {
			err = usagef("--debounce-most belongs to a debounce: give --debounce too")
		}
		return nil, err
	}
	quiet, err := textfmt.ParseDuration(f.quiet)
	if err != nil {
		return nil, usagef("--debounce: %v", err)
	}
	return &jobs.DebounceTimes{Quiet: quiet, Most: f.most}, nil
}
