package api

import (
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

const defaultLimit, maxLimit = 100, 1000

// filterFields are those of a filter, in a query or a body.
func filterFields(f *jobs.Filter) input.Fields {
	return input.Fields{
		"state": input.Text((*string)(&f.State)), "kind": input.Text(&f.Kind), "key_prefix": input.Text(&f.KeyPrefix), "group": input.Key(&f.Group), "tag": input.Key(&f.Tag),
		"error": input.Text(&f.Error), "error_id": input.Text(&f.ErrorID), "from": input.Instant(&f.From), "to": input.Instant(&f.To),
	}
}

func listJobs(c *call) (answer, error) {
	f, limit := jobs.Filter{Queue: c.params["queue"]}, defaultLimit
	for name, read := range filterFields(&f).With(input.Fields{"limit": input.Number(&limit, 1, maxLimit)}) {
		if err := c.param(name, read); err != nil {
			return nil, err
		}
	}
	page, err := c.client.List(c.ctx, f, c.params["cursor"], limit)
	return ok(struct {
		Jobs []view.Job `json:"jobs"`
		Next string     `json:"next,omitempty"`
	}{view.Each(page.Jobs, view.JobOf), page.Next}), err
}

// errorsRead is how many dead jobs, and how many retrying ones, a list of errors is made from.
const errorsRead = 100_000

func listErrors(c *call) (answer, error) {
	list, err := c.admin.Errors(c.ctx, c.params["queue"], errorsRead)
	return ok(list), err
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
