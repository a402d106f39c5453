package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/jobs"
)

// jobFlags describe a job, for `dueq schedule` and `dueq cron set`.
type jobFlags struct {
	request              jobs.Request
	payload, payloadFile string
	headers              []string
}

func (f *jobFlags) add(cmd *cobra.Command) {
	f.addPayload(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.headers, "header", nil, "a header, as `name=value`; repeat it for more")
	countVar(flags, &f.request.MaxAttempts, "max-attempts", 0, "failed attempts after which the job is dead (default the worker's)")
	durationVar(flags, &f.request.Timeout, "timeout", 0, "how long one attempt may take (default the worker's)")
	withoutEnv(cmd, "timeout") // DUEQ_TIMEOUT is a worker's
	flags.BoolVar(&f.request.Urgent, "urgent", false, "once due, go ahead of the queue's other jobs")
	durationVar(flags, &f.request.StartWithin, "start-within", 0, "expire, rather than start later than this after it is due")
	flags.StringVar(&f.request.Group, "group", "", "`name` of its group, such as a tenant; a queue's groups take turns")
	flags.BoolVar(&f.request.Ordered, "ordered", false, "start only when all earlier jobs of its --group have ended")
	flags.BoolVar(&f.request.SkipDead, "skip-dead", false, "with --ordered, let the later jobs of the group run if this job dies")
	flags.StringArrayVar(&f.request.Tags, "tag", nil, "a `tag`, by which to count or cancel jobs in all queues; repeat it for up to 8")
	flags.StringVar(&f.request.After, "after", "", "run once no job with this `tag` is pending")
	durationVar(flags, &f.request.AfterTimeout, "after-timeout", 0, "with --after, run anyway after waiting this long (default 30d)")
}

// addPayload adds the flags that `dueq job signal` has too.
func (f *jobFlags) addPayload(cmd *cobra.Command) {
	queueVar(cmd, &f.request.Queue)
	cmd.Flags().StringVar(&f.payload, "payload", "", "the payload, as `text`")
	cmd.Flags().StringVar(&f.payloadFile, "payload-file", "", "`file` that holds the payload; - is stdin")
	exclusive(cmd, "payload", "payload-file")
}

func (f *jobFlags) read(ctx context.Context, a *app) (job jobs.Request, err error) {
	job = f.request
	job.Payload = []byte(f.payload)
	job.Headers, err = parseHeaders(f.headers)
	if err == nil && f.payloadFile != "" {
		job.Payload, err = a.readPayload(ctx, f.payloadFile)
	}
	return job, err
}

func parseHeaders(pairs []string) (map[string]string, error) {
	headers := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("the header %.60q has no value: write name=value", pair)
		}
		headers[name] = value
	}
	return headers, nil
}

// readPayload reads a payload file. It stops as soon as the payload is over the limit.
func (a *app) readPayload(ctx context.Context, path string) ([]byte, error) {
	input, _, err := a.openInput(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("read --payload-file: %w", err)
	}
	defer input.Close()
	payload, err := io.ReadAll(io.LimitReader(input, int64(a.config.MaxPayload)+1))
	if err != nil {
		return nil, fmt.Errorf("read --payload-file: %w", err)
	}
	if len(payload) > a.config.MaxPayload {
		return nil, usagef("the payload is over the limit of %d bytes: keep the data elsewhere and pass its id, or raise --max-payload", a.config.MaxPayload)
	}
	return payload, nil
}
