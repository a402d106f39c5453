package api

import (
	"cmp"
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

func signalJob(c *call) (answer, error) {
	var (
		name    string
		payload []byte
	)
	if err := c.beginChange(input.MaxBytes(record.MaxStepBytes), view.SignalFields(&name, &payload)); err != nil {
		return nil, err
	}
	result, err := jobs.DefineSignal[[]byte](name).Send(c.ctx, c.client, c.ref(), payload)
	return okWith("status", result), err
}

// defaultWait is within what proxies allow a request by default.
const defaultWait, maxWait = 25 * time.Second, time.Minute

// awaitJob is a long poll. Without a token it awaits the key's latest job.
func awaitJob(c *call) (answer, error) {
	var err error
	wait := defaultWait
	if text, given := c.params["wait"]; given {
		if wait, err = textfmt.ParseDuration(text); err != nil || wait < 100*time.Millisecond || wait > maxWait {
			return nil, problemf(invalid, "wait is %.60q: give a duration from 100ms to %s", text, textfmt.FormatDuration(maxWait))
		}
	}
	if err := c.locate(); err != nil {
		return nil, err
	}
	token := c.params["token"]
	if token == "" {
		if token, err = c.admin.LatestToken(c.ctx, c.ref()); token == "" {
			return nil, cmp.Or(err, c.noSuchJob())
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, wait)
	defer cancel()
	end, err := view.EndOf(jobs.Await[[]byte](ctx, c.client, jobs.Receipt{Ref: c.ref(), Token: token}))
	if err != nil && ctx.Err() != nil {
		// Ping, so that an outage is not reported as a job that is still pending.
		return ok(view.End{Outcome: "pending"}), c.client.Ping(c.ctx)
	}
	return ok(end), err
}
