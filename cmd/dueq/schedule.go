package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func newScheduleCommand(a *app) *cobra.Command {
	var (
		job                  jobs.Request
		due                  when
		payload, payloadFile string
		headers              []string
		asJSON               bool
	)
	cmd := &cobra.Command{
		Use:   "schedule KIND",
		Short: "Schedule a job",
		Long: `Schedule a job. Without --in or --at it is due now.

If the key already has a job of this kind that is not dead, that job is kept,
unless you give --replace.`,
		Example: `  dueq schedule order.close --key 1042 --in 10m --payload '{"id":1042}'
  dueq schedule report --queue mail --at '2027-05-02 20:55:20' --payload-file report.json`,
		Args: exactArgs("KIND"),
		RunE: a.oneShot(func(ctx context.Context, c *jobs.Client, args []string) (err error) {
			job.Kind, job.In, job.At, job.Payload = args[0], due.in.Duration, due.at.time, []byte(payload)
			if job.Headers, err = parseHeaders(headers); err != nil {
				return err
			}
			if payloadFile != "" {
				if job.Payload, err = a.readPayload(ctx, payloadFile); err != nil {
					return err
				}
			}
			receipts, err := c.Schedule(ctx, job)
			if err != nil {
				return err
			}
			r := receipts[0]
			switch {
			case asJSON:
				return printJSON(a.stdout, view.ReceiptOf(r))
			case r.Status == jobs.Duplicate:
				say(a.stdout, "duplicate: kept the existing %s, due %s; --replace replaces it", name(r.Ref), moment(r.Due))
			default:
				say(a.stdout, "%s %s, due %s", r.Status, name(r.Ref), moment(r.Due))
			}
			return nil
		}),
	}
	queueVar(cmd, &job.Queue)
	due.addFlags(cmd)
	jsonVar(cmd, &asJSON)
	flags := cmd.Flags()
	flags.StringVar(&job.Key, "key", "", "the job's key, such as an order number (default random)")
	flags.StringVar(&payload, "payload", "", "the payload, as `text`")
	flags.StringVar(&payloadFile, "payload-file", "", "`file` that holds the payload; - is stdin")
	flags.StringArrayVar(&headers, "header", nil, "a header, as `name=value`; repeat it for more")
	flags.BoolVar(&job.Replace, "replace", false, "replace the key's job, if it has one")
	countVar(flags, &job.MaxAttempts, "max-attempts", 0, "failed attempts after which this job is dead (default the worker's)")
	exclusive(cmd, "payload", "payload-file")
	return cmd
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

// readPayload reads no further than it takes to know that a payload is too large.
func (a *app) readPayload(ctx context.Context, path string) ([]byte, error) {
	source := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("read --payload-file: %w", err)
		}
		defer file.Close()
		source = file
	}
	// A read from a terminal cannot be cancelled, and Ctrl-C must not wait for it.
	var payload []byte
	done := make(chan error, 1)
	go func() {
		var err error
		payload, err = io.ReadAll(io.LimitReader(source, int64(a.config.MaxPayload)+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("read --payload-file: %w", ctx.Err())
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("read --payload-file: %w", err)
		}
	}
	if len(payload) > a.config.MaxPayload {
		return nil, usagef("the payload is over the limit of %d bytes: keep the data elsewhere and pass its id, or raise --max-payload", a.config.MaxPayload)
	}
	return payload, nil
}
