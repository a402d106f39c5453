package api

import (
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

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
		return nil, problemOf(err).after(n)
	}
	return ok(struct {
		Count int `json:"count"`
	}{n}), nil
}
