package api

import (
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

const defaultGroups, maxGroups = 20, 500

func listGroups(c *call) (answer, error) {
	limit := defaultGroups
	if err := c.param("limit", input.Number(&limit, 1, maxGroups)); err != nil {
		return nil, err
	}
	list, err := c.client.Groups(c.ctx, c.params["queue"], limit)
	return ok(view.GroupListOf(list)), err
}

func getGroup(c *call) (answer, error) {
	group, err := c.client.Group(c.ctx, c.params["queue"], c.params["group"])
	return ok(view.GroupOf(group)), err
}

// limitGroup changes those of a group's limits that the request names. A concurrency below 0 stands for one that it does not name.
func (c *call) limitGroup(group string, to jobs.GroupLimits, hasRate bool) error {
	rate, concurrency := &to.Rate, &to.Concurrency
	if !hasRate {
		rate = nil
	}
	if to.Concurrency < 0 {
		concurrency = nil
	}
	return admin.ChangeGroupLimits(c.ctx, c.client, c.params["queue"], group, rate, concurrency)
}
