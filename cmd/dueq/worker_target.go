package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/dueq-go/dueq/cmd/dueq/internal/external"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/handlers"
)

// targetFlags say where a worker sends the kinds that have no handler.
type targetFlags struct {
	flags    *pflag.FlagSet
	patterns []string

	command                       string
	batch                         jobs.BatchConfig
	resident                      bool
	maxJobs                       int
	original, pushRight, unsigned bool
	webhookURL                    string
	webhook                       external.WebhookConfig
	list, listRedis               string
	// secrets are the secrets in the whole file, if the worker is a section of a file.
	secrets *secrets
}

func (t *targetFlags) add(flags *pflag.FlagSet) {
	t.flags = flags
	flags.StringSliceVar(&t.patterns, "kind", []string{"*"}, "`pattern` of the kinds for --exec, --webhook or --push-list, in which * matches any text; repeat it for more")
	flags.StringVar(&t.command, "exec", "", "shell `command` for the kinds that have no handler")
	flags.BoolVar(&t.resident, "resident", false, "keep --exec running: it reads a line of JSON for each job, and answers on file descriptor 3")
	countVar(flags, &t.maxJobs, "max-jobs", 0, "replace a resident process after this many jobs (default never)")
	flags.BoolVar(&t.original, "original", false, "give handlers the member that a relay read, in place of the payload that the relay made from it")
	countVar(flags, &t.batch.Size, "batch", 0, "give --exec up to this many jobs at a time, as JSON Lines")
	durationVar(flags, &t.batch.Wait, "batch-wait", 100*time.Millisecond, "how long a batch waits to fill")
	flags.StringVar(&t.webhookURL, "webhook", "", "`URL` to POST each payload to; a user and password in it are sent as Basic authentication")
	flags.StringVar(&t.webhook.Secret, "webhook-secret", "", "`secret` that signs the requests: whsec_ and a key in base64; several, with commas")
	flags.BoolVar(&t.unsigned, "unsigned", false, "send requests without a secret, to a receiver that identifies the sender in another way")
	flags.StringVar(&t.webhook.Dead, "webhook-dead", "", "the `statuses` that make a job dead, such as 400,410,422, or none (default 410)")
	durationVar(flags, &t.webhook.Timeout, "webhook-timeout", 30*time.Second, "how long one request may take")
	flags.StringVar(&t.list, "push-list", "", "`key` of a Redis list to LPUSH each payload onto")
	flags.BoolVar(&t.pushRight, "push-right", false, "push by RPUSH, for consumers that pop by LPOP")
	flags.StringVar(&t.listRedis, "push-redis", "", "`URL` of the Redis that holds that list, if it is not --redis")
}

// choose returns the name of the flag that gives the target, or "". A target on the command line
// overrides the environment variables of the other targets and of their settings.
func (t *targetFlags) choose() (string, error) {
	given := t.flags.Changed
	targets := []string{"exec", "webhook", "push-list"}
	isTyped := func(name string) bool { return typed(t.flags, name) }
	if slices.ContainsFunc(targets, isTyped) {
		given = isTyped
	}
	targets = slices.DeleteFunc(targets, func(name string) bool { return !given(name) })
	if len(targets) > 1 {
		return "", usagef("give --%s or --%s, not both: for both, run two workers on two queues", targets[0], targets[1])
	}
	target := strings.Join(targets, "")
	for _, setting := range []struct{ name, of string }{
		{"batch", "exec"}, {"batch-wait", "exec"}, {"resident", "exec"}, {"max-jobs", "exec"},
		{"webhook-secret", "webhook"}, {"unsigned", "webhook"}, {"webhook-timeout", "webhook"}, {"webhook-dead", "webhook"},
		{"push-redis", "push-list"}, {"push-right", "push-list"},
	} {
		if given(setting.name) && target != setting.of {
			return "", usagef("--%s is a setting of --%s: give that too, or leave it out", setting.name, setting.of)
		}
	}
	switch {
	case target == "" && given("kind"):
		return "", usagef("--kind chooses the kinds for --exec, --webhook or --push-list: give --exec too, or one of the others")
	case target == "exec" && strings.TrimSpace(t.command) == "":
		return "", usagef("--exec is blank, which would make every job done: give a command")
	case target == "webhook" && t.webhook.Secret == "" && !t.unsigned:
		return "", usagef("without a secret the receiver cannot tell who sent a request: set DUEQ_WEBHOOK_SECRET to whsec_$(openssl rand -base64 32), or give --unsigned")
	case given("batch-wait") && t.batch.Size == 0:
		return "", usagef("--batch-wait is a setting of --batch: give that too, or leave it out")
	case given("max-jobs") && !t.resident:
		return "", usagef("--max-jobs is a setting of --resident: give that too, or leave it out")
	case target == "exec" && t.resident && t.batch.Size > 0:
		return "", usagef("give --resident or --batch, not both: a resident process takes one job at a time")
	}
	return target, nil
}

// A target is a started --exec, --webhook or --push-list, with the calls that manage it.
type target struct {
	ready         func() error // nil if the target is always ready
	reload, close func()
}

// register adds the target's handler to r, if there is a target. Close the result once the pool has
// stopped, also after an error.
func (t *targetFlags) register(ctx context.Context, h *host, r *jobs.Registry, queues []string) (target, error) {
	started := target{reload: func() {}, close: func() {}}
	name, err := t.choose()
	var (
		shell  external.Shell
		handle jobs.Handler
	)
	switch name {
	case "":
		return started, err
	case "exec":
		if shell, err = t.shell(ctx, h); err != nil {
			return started, err
		}
		handle = external.Exec(shell)
		if t.resident {
			resident, err := external.NewResident(shell, t.maxJobs)
			if err != nil {
				return started, usagef("--resident: %w", err)
			}
			handle, started = resident.Handle, startResident(ctx, resident)
		}
	case "webhook":
		handle, err = external.Webhook(t.webhookURL, t.webhook)
		if warning := t.webhook.Warning(); err == nil && warning != "" && ctx.Err() == nil {
			h.log.Warn(warning + ": set DUEQ_WEBHOOK_SECRET to whsec_$(openssl rand -base64 32), so that the receiver can tell who sent them")
		}
	case "push-list":
		c := h.client
		if t.listRedis != "" {
			if c, err = jobs.Open(context.WithoutCancel(ctx), t.listRedis, h.config); err != nil {
				return started, usagef("--push-redis: %w", err)
			}
			started.close = func() { _ = c.Close() }
		}
		handle, err = handlers.PushList(c, t.list), handlers.CheckPushList(c, t.list)
		if t.pushRight {
			handle = handlers.PushListRight(c, t.list)
		}
	}
	if t.original {
		r.Use(external.WithOriginal)
	}
	for _, queue := range distinct(queues) {
		for _, pattern := range distinct(t.patterns) {
			if name == "exec" && t.batch.Size > 0 {
				r.HandleBatchMatch(pattern, t.batch, external.ExecBatch(shell), jobs.Queue(queue))
			} else {
				r.HandleMatch(pattern, handle, jobs.Queue(queue))
			}
		}
	}
	return started, err
}

func startResident(ctx context.Context, resident *external.Resident) target {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { resident.Run(ctx) })
	return target{ready: resident.Ready, reload: resident.Reload, close: func() {
		stop()
		running.Wait()
		resident.Close()
	}}
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }
