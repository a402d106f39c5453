package api

import (
	"cmp"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

const defaultLimit, maxLimit = 100, 1000

func listJobs(c *call) (answer, error) {
	f := jobs.Filter{
		Queue: c.params["queue"], State: jobs.State(c.params["state"]), Kind: c.params["kind"],
		KeyPrefix: c.params["key_prefix"], Group: c.params["group"], Error: c.params["error"], ErrorID: c.params["error_id"],
	}
	limit := defaultLimit
	err := cmp.Or(c.param("from", input.Instant(&f.From)), c.param("to", input.Instant(&f.To)), c.param("limit", input.Number(&limit, 1, maxLimit)))
	if err != nil {
		return nil, err
	}
	page, err := c.client.List(c.ctx, f, c.params["cursor"], limit)
	return ok(struct {
		Jobs []view.Job `json:"jobs"`
		Next string     `json:"next,omitempty"`
	}{view.Each(page.Jobs, view.JobOf), page.Next}), err
}

// errorsRead is how many dead jobs, and how many scheduled ones, a list of errors is made from.
const errorsRead = 100_000

func listErrors(c *call) (answer, error) {
	list, err := c.client.Errors(c.ctx, c.params["queue"], errorsRead)
	return ok(view.ErrorListOf(list)), err
}

func listHistory(c *call) (answer, error) {
	limit := defaultLimit
	if err := c.param("limit", input.Number(&limit, 1, maxLimit)); err != nil {
		return nil, err
	}
	events := []view.Event{}
	for event, err := range c.client.History(c.ctx, c.ref()) {
		if err != nil {
			return nil, err
		}
		events = append(events, view.EventOf(event))
		if len(events) == limit {
			break
		}
	}
	return ok(struct {
		History []view.Event `json:"history"`
	}{events}), nil
}
