package api

import (
	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

const defaultLimit, maxLimit = 100, 1000

// filterFields returns the fields that fill in f, from a query or a body.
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

// errorsRead is how many dead jobs, and how many retrying jobs, a list of errors is made from.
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
	return okWith("history", events), nil
}

func cancelMany(c *call) (answer, error) { return c.changeSome(selection.Change{}) }
func retryMany(c *call) (answer, error)  { return c.changeSome(selection.Change{Retry: true}) }

func (c *call) changeSome(change selection.Change) (answer, error) {
	f := jobs.Filter{Queue: c.params["queue"]}
	err := c.read(plainBody, filterFields(&f).With(input.Fields{
		"unchanged_since": input.Instant(&change.UnchangedSince), "cursor": input.TextOrEmpty(&change.Cursor), "dry_run": input.Bool(&change.DryRun),
	}))
	if err != nil {
		return nil, err
	}
	if !change.Retry && f == (jobs.Filter{Queue: f.Queue}) {
		return nil, problemf(invalid, `a filter is missing: give "state", or "kind": "*" to cancel every job of the queue`)
	}
	done, err := c.admin.ChangeSome(c.ctx, f, change)
	switch {
	case err != nil && change.DryRun:
		return nil, err
	case err != nil:
		return nil, problemOf(err).afterChanges(done.Count)
	}
	return ok(struct {
		Count  int    `json:"count"`
		Left   int    `json:"left,omitempty"`
		DryRun bool   `json:"dry_run"`
		More   bool   `json:"more"`
		Next   string `json:"next,omitempty"`
	}{done.Count, done.Left, change.DryRun, done.Next != "", done.Next}), nil
}

func getTag(c *call) (answer, error) {
	counts, err := c.client.Tag(c.ctx, c.params["tag"])
	return ok(view.Tag(counts)), err
}

func cancelTag(c *call) (answer, error) {
	var interrupt bool
	if err := c.read(plainBody, input.Fields{"interrupt": input.Bool(&interrupt)}); err != nil {
		return nil, err
	}
	n, err := c.client.CancelTag(c.ctx, c.params["tag"], optionIf(interrupt, jobs.Interrupt())...)
	if err != nil {
		return nil, problemOf(err).afterChanges(n)
	}
	return okWith("count", n), nil
}
