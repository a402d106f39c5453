package api

import (
	"time"

	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// A selection is the body of a change to many jobs.
type selection struct {
	filter         jobs.Filter
	cursor         string
	dryRun         bool
	unchangedSince time.Time
}

func (s selection) options() []jobs.BulkOption {
	return append(optionIf(s.dryRun, jobs.DryRun()), jobs.UnchangedSince(s.unchangedSince))
}

func (c *call) readSelection() (s selection, err error) {
	f := &s.filter
	f.Queue = c.params["queue"]
	err = c.read(plainBody, input.Fields{
		"state": input.Text((*string)(&f.State)), "kind": input.Text(&f.Kind), "key_prefix": input.Text(&f.KeyPrefix), "group": input.Key(&f.Group), "error": input.Text(&f.Error),
		"error_id": input.Text(&f.ErrorID), "unchanged_since": input.Instant(&s.unchangedSince),
		"from": input.Instant(&f.From), "to": input.Instant(&f.To), "cursor": input.TextOrEmpty(&s.cursor), "dry_run": input.Bool(&s.dryRun),
	})
	return s, err
}

func cancelMany(c *call) (answer, error) {
	s, err := c.readSelection()
	if err != nil {
		return nil, err
	}
	if s.filter == (jobs.Filter{Queue: s.filter.Queue}) {
		return nil, problemf(invalid, `a filter is missing: give "state", or "kind": "*" to cancel every job of the queue`)
	}
	return s.stepped(c.client.CancelSome(c.ctx, s.filter, s.cursor, s.options()...))
}

func retryMany(c *call) (answer, error) {
	s, err := c.readSelection()
	if err != nil {
		return nil, err
	}
	return s.stepped(c.client.RetrySome(c.ctx, s.filter, s.cursor, s.options()...))
}

func (s selection) stepped(step jobs.BulkStep, err error) (answer, error) {
	switch {
	case err != nil && s.dryRun:
		return nil, err
	case err != nil:
		return nil, problemOf(err).after(step.Count)
	}
	return ok(struct {
		Count  int    `json:"count"`
		Left   int    `json:"left,omitempty"`
		DryRun bool   `json:"dry_run"`
		More   bool   `json:"more"`
		Next   string `json:"next,omitempty"`
	}{step.Count, step.Left, s.dryRun, step.Next != "", step.Next}), nil
}
