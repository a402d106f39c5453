package api

import (
	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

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
		return nil, problemOf(err).after(done.Count)
	}
	return ok(struct {
		Count  int    `json:"count"`
		Left   int    `json:"left,omitempty"`
		DryRun bool   `json:"dry_run"`
		More   bool   `json:"more"`
		Next   string `json:"next,omitempty"`
	}{done.Count, done.Left, change.DryRun, done.Next != "", done.Next}), nil
}
