package api

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

const maxBulk = 10_000

// jobFields are those that a job to schedule and a recurring job share.
func (c *call) jobFields(r *jobs.Request) fields {
	r.Queue = c.params["queue"]
	return fields{
		"kind": text(&r.Kind), "urgent": boolean(&r.Urgent),
		"headers": headers(&r.Headers), "max_attempts": number(&r.MaxAttempts, 1, record.MaxAttempts),
	}.with(c.payload(&r.Payload))
}

// requestFields are those of a job to schedule.
func (c *call) requestFields(r *jobs.Request) fields {
	return c.jobFields(r).
		with(fields{"key": key(&r.Key), "replace": boolean(&r.Replace)}).
		with(oneOf(fields{"in": duration(&r.In), "at": instant(&r.At)})).
		with(oneOf(fields{"start_within": length(&r.StartWithin), "start_by": instant(&r.StartBy)}))
}

func schedule(c *call) (answer, error) {
	var request jobs.Request
	if err := c.read(c.payloadBody(), c.requestFields(&request)); err != nil {
		return nil, err
	}
	receipts, err := c.client.Schedule(c.ctx, request)
	if err != nil {
		return nil, err
	}
	if receipts[0].Status == jobs.Duplicate {
		return ok(view.ReceiptOf(receipts[0])), nil
	}
	return reply(http.StatusCreated, view.ReceiptOf(receipts[0])), nil
}

func scheduleMany(c *call) (answer, error) {
	var requests []jobs.Request
	given := false
	err := c.read(c.payloadBody(), fields{"jobs": func(array json.RawMessage) error {
		given = true
		return list(maxBulk, func(object json.RawMessage) error {
			var request jobs.Request
			err := c.requestFields(&request).read(object)
			requests = append(requests, request)
			return err
		})(array)
	}})
	if err != nil {
		return nil, err
	}
	if !given {
		return nil, problemf(invalid, `the jobs are missing: send {"jobs": [...]}`)
	}
	receipts, err := c.client.Schedule(c.ctx, requests...)
	if err != nil {
		confirmed := slices.DeleteFunc(receipts, func(r jobs.Receipt) bool { return r.Status == "" })
		p := problemOf(err)
		p.Receipts = view.Each(confirmed, view.ReceiptOf)
		return nil, p.after(len(confirmed))
	}
	return ok(struct {
		Receipts []view.Receipt `json:"receipts"`
	}{view.Each(receipts, view.ReceiptOf)}), nil
}
