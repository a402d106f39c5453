package api

import (
	"time"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

func listQueues(c *call) (answer, error) {
	queues, err := c.client.Queues(c.ctx)
	return ok(struct {
		Queues []view.Queue `json:"queues"`
	}{view.Each(queues, view.QueueOf)}), err
}

func getQueue(c *call) (answer, error) {
	queue, err := c.client.Queue(c.ctx, c.params["queue"])
	return ok(view.QueueOf(queue)), err
}

func pause(c *call) (answer, error) {
	var (
		d     time.Duration
		group string
	)
	err := c.read(plainBody, input.Fields{"for": input.Length(&d), "group": input.Key(&group)})
	switch queue := c.params["queue"]; {
	case err != nil:
		return nil, err
	case group != "" && d > 0:
		return noContent, c.client.PauseGroupFor(c.ctx, queue, group, d)
	case group != "":
		return noContent, c.client.PauseGroup(c.ctx, queue, group)
	case d > 0:
		return noContent, c.client.PauseFor(c.ctx, queue, d)
	default:
		return noContent, c.client.Pause(c.ctx, queue)
	}
}

func resume(c *call) (answer, error) {
	var group string
	if err := c.read(plainBody, input.Fields{"group": input.Key(&group)}); err != nil {
		return nil, err
	}
	if group != "" {
		return noContent, c.client.ResumeGroup(c.ctx, c.params["queue"], group)
	}
	return noContent, c.client.Resume(c.ctx, c.params["queue"])
}

const (
	noRate = "none"
	// maxCount is the client's bound too. It is checked first, so that no rate is
	// set by a call whose concurrency is then refused.
	maxCount = 1_000_000_000
)

func setLimits(c *call) (answer, error) {
	var (
		rateText    string
		rate        jobs.Rate
		burst       int
		concurrency = -1
		group       string
		everyGroup  bool
	)
	err := c.read(plainBody, input.Fields{"rate": input.Text(&rateText), "burst": input.Number(&burst, 1, maxCount), "concurrency": input.Number(&concurrency, 0, maxCount)}.
		With(input.OneOf(input.Fields{"group": input.Key(&group), "every_group": input.Bool(&everyGroup)})))
	if err == nil && rateText != "" && rateText != noRate {
		rate, err = jobs.ParseRate(rateText)
	}
	rate.Burst = burst
	switch {
	case err != nil:
		return nil, err
	case burst > 0 && rate.Starts == 0:
		return nil, problemf(invalid, `a burst belongs to a rate: give "rate" too`)
	case rateText == "" && concurrency < 0:
		return nil, problemf(invalid, `no limit is named: give "rate" or "concurrency"; "none" and 0 remove them`)
	case group != "" || everyGroup:
		return noContent, c.limitGroup(group, jobs.GroupLimits{Concurrency: concurrency, Rate: rate}, rateText != "")
	}
	made := 0
	if rateText != "" {
		if err := c.client.SetRate(c.ctx, c.params["queue"], rate); err != nil {
			return nil, err
		}
		made++
	}
	if concurrency >= 0 {
		if err := c.client.SetConcurrency(c.ctx, c.params["queue"], concurrency); err != nil {
			return nil, problemOf(err).after(made)
		}
	}
	return noContent, nil
}
