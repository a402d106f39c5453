package main

import (
	"context"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/wait"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/handlers"
	"github.com/dueq-go/dueq/pool"
)

func newWorkerCommand(a *app) *cobra.Command {
	var (
		w        workerFlags
		settings moverFlags
	)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run jobs",
		Long: `Run jobs with the handlers of jobs/handlers, and other kinds with one of --exec,
--webhook and --push-list.

The --exec command is run by the shell, with the payload on stdin and DUEQ_JOB_QUEUE,
DUEQ_JOB_KIND, DUEQ_JOB_KEY, DUEQ_JOB_GROUP, DUEQ_JOB_ATTEMPT, DUEQ_JOB_DUE and DUEQ_JOB_HEADERS
in its environment. Exit 0 makes the job done, 65 makes it dead, and anything else retries it.
With --batch, stdin has a line of JSON for each job, and the exit code applies to all of them.
With --resident the command stays running, and answers each such line on file
descriptor 3: {"outcome":"done"}, or retry, snooze, again, put_off or dead.

--webhook POSTs the payload, signed to the Standard Webhooks scheme. A 2xx reply makes
the job done, 410 makes it dead, and anything else retries it.

--push-list LPUSHes the payload onto a plain list, for consumers that already pop one.

A signal stops the worker once its jobs have finished, or after --drain-timeout.
A second signal stops it at once. Unfinished jobs go back with no attempt used.
SIGHUP replaces resident processes, each once it has finished its job.`,
		Example: `  dueq worker --with-mover --exec ./handle.sh
  dueq worker --queue orders --queue mail --kind 'order.*' --exec 'php job.php' --timeout 1m
  dueq worker --queue critical --queue bulk --total 20 --weight critical=6 --exec ./handle.sh
  dueq worker --queue orders --exec 'php cancel.php' --batch 10
  dueq worker --queue orders --exec 'exec php run-job.php' --resident --max-jobs 1000
  DUEQ_WEBHOOK_SECRET=whsec_... dueq worker --webhook https://shop.example/jobs
  dueq worker --queue orders --push-list queue:orders`,
		Args: exactArgs(),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&w.cfg.Queues, "queue", []string{jobs.DefaultQueue}, "`name` of a queue to work on; repeat it for more")
	w.add(cmd)
	countVar(flags, &w.cfg.Total, "total", 0, "jobs that run at once over all queues; one queue may then use them all (default no bound)")
	flags.StringToIntVar(&w.cfg.Weights, "weight", nil, "a busy queue's share of --total, as `queue=N`; repeat it for more (default 1)")
	run := a.runAlone(cmd, &w)
	flags.BoolVar(&w.cfg.WithMover, "with-mover", false, "run a mover too, so that no other process is needed")
	settings.addAs(flags, "mover-lease")

	cmd.RunE = a.withClient(func(ctx context.Context, c *jobs.Client, args []string) error {
		w.cfg.Mover = settings.config()
		defer a.logStop(ctx)()
		return run(ctx, c, args)
	})
	cmd.AddCommand(newWorkerListCommand(a))
	return cmd
}

// logStop logs that the process is stopping when ctx ends, unless cancel has been called by then.
func (a *app) logStop(ctx context.Context) (cancel func() bool) {
	return context.AfterFunc(ctx, func() { a.log.Info("stopping once the running jobs finish; a second signal stops at once") })
}

// workerFlags are a worker's settings.
type workerFlags struct {
	cfg    pool.Config
	target targetFlags
}

func (w *workerFlags) add(cmd *cobra.Command) {
	flags, cfg := cmd.Flags(), &w.cfg
	w.target.add(flags)
	countVar(flags, &cfg.Concurrency, "concurrency", 0, "jobs of each queue that run at once (default 10, or twice --batch if that is more)")
	durationVar(flags, &cfg.Timeout, "timeout", 30*time.Minute, "how long one attempt may take")
	countVar(flags, &cfg.MaxAttempts, "max-attempts", 25, "failed attempts after which a job is dead")
	durationVar(flags, &cfg.MinBackoff, "min-backoff", time.Second, "delay after the first failure")
	durationVar(flags, &cfg.MaxBackoff, "max-backoff", 6*time.Hour, "longest delay between attempts; the delay doubles after each failure")
	durationVar(flags, &cfg.Lease, "lease", 10*time.Second, "how long this worker's jobs wait to be recovered if it dies")
	durationVar(flags, &cfg.DrainTimeout, "drain-timeout", 25*time.Second, "how long a stop waits for running jobs")
}

func (w *workerFlags) run(ctx context.Context, h *host) error {
	var r jobs.Registry
	handlers.Register(&r)
	target, err := w.target.register(ctx, h, &r, w.cfg.Queues)
	defer target.close()
	if err != nil {
		return err
	}
	defer h.reloads.add(target.reload)()
	if h.log.IsLevelEnabled(logrus.InfoLevel) {
		r.OnEvent(h.logOutcome)
	}
	r.OnEvent(h.observer())
	cfg := w.cfg
	cfg.Ready, cfg.Abort = target.ready, h.abort
	if stopping := h.stopping; stopping != nil {
		// When a reload replaces this worker, its jobs may take as long as they need. The drain
		// timeout begins only when the process stops.
		drained, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		go func() {
			defer cancel()
			select {
			case <-stopping:
				wait.Sleep(drained, w.cfg.DrainTimeout, h.abort)
			case <-h.abort:
			case <-drained.Done():
			}
		}()
		cfg.Abort, cfg.DrainTimeout = drained.Done(), record.MaxSpan
	}
	return pool.Run(ctx, h.client, &r, cfg)
}

// logOutcome logs the outcomes that the pool and the mover do not log themselves.
func (a *app) logOutcome(e jobs.Event) {
	if !slices.Contains([]jobs.EventType{jobs.EventDone, jobs.EventAgain, jobs.EventSnoozed, jobs.EventParked, jobs.EventReleased}, e.Type) {
		return
	}
	fields := logrus.Fields{"queue": e.Queue, "kind": e.Kind, "key": e.Key}
	if !e.Start.IsZero() {
		fields["attempt"], fields["took"] = e.Attempt, textfmt.FormatDuration(e.End.Sub(e.Start))
		if e.Attempt == 1 {
			fields["late"] = textfmt.FormatDuration(e.Start.Sub(e.Due))
		}
	}
	a.log.WithFields(fields).Info(string(e.Type))
}
