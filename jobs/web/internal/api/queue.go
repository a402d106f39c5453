package api

import (
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view/input"
)

func listQueues(c *call) (answer, error) {
	queues, err := c.admin.Queues(c.ctx)
	return okWith("queues", queues), err
}

func getQueue(c *call) (answer, error) {
	queue, err := c.admin.Queue(c.ctx, c.params["queue"])
	return ok(queue), err
}

func pause(c *call) (answer, error) {
	var d time.Duration
	of := admin.Scope{Queue: c.params["queue"]}
	if err := c.read(plainBody, input.Fields{"for": input.PositiveDuration(&d), "group": input.Key(&of.Group), "new": input.Bool(&of.IsNew)}); err != nil {
		return nil, err
	}
	return noContent, c.admin.Pause(c.ctx, of, d)
}

func resume(c *call) (answer, error) {
	of := admin.Scope{Queue: c.params["queue"]}
	if err := c.read(plainBody, input.Fields{"group": input.Key(&of.Group), "new": input.Bool(&of.IsNew)}); err != nil {
		return nil, err
	}
	return noContent, c.admin.Resume(c.ctx, of)
}

// maxCount is the store's bound on a burst, a concurrency and a capacity.
const maxCount = 1_000_000_000

func setLimits(c *call) (answer, error) {
	var to admin.Limits
	of := admin.Scope{Queue: c.params["queue"]}
	count := func(p *int) input.Field { return input.Number(p, 0, maxCount) }
	err := c.read(plainBody, input.Fields{
		"rate":        input.Text(&to.Rate),
		"burst":       input.Number(&to.Burst, 1, maxCount),
		"concurrency": input.Optional(&to.Concurrency, count),
		"capacity":    input.Optional(&to.Capacity, count),
		"slack":       input.Optional(&to.Slack, input.Duration),
		"new":         input.Bool(&of.IsNew),
	}.With(input.OneOf(input.Fields{"group": input.Key(&of.Group), "every_group": input.Bool(&of.EveryGroup)})))
	switch {
	case err != nil:
		return nil, err
	case to == admin.Limits{}:
		return nil, problemf(invalid, `no limit is named: give "rate", "concurrency", "capacity" or "slack"; "none" and 0 remove them`)
	}
	return noContent, c.admin.SetLimits(c.ctx, of, to)
}

const defaultGroups, maxGroups = 20, 500

func listGroups(c *call) (answer, error) {
	limit := defaultGroups
	if err := c.param("limit", input.Number(&limit, 1, maxGroups)); err != nil {
		return nil, err
	}
	list, err := c.admin.Groups(c.ctx, c.params["queue"], limit)
	return ok(list), err
}

func getGroup(c *call) (answer, error) {
	group, err := c.admin.Group(c.ctx, c.params["queue"], c.params["group"])
	return ok(group), err
}
