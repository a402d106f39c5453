package api

import (
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

const maxBulk = 10_000

// jobFields are those that a job to schedule and a recurring job share.
func (c *call) jobFields(r *jobs.Request) fields {
	r.Queue = c.params["queue"]
	return fields{
		"kind": text(&r.Kind), "urgent": boolean(&r.Urgent), "group": key(&r.Group), "ordered": boolean(&r.Ordered),
		"headers": headers(&r.Headers), "max_attempts": number(&r.MaxAttempts, 1, record.MaxAttempts),
	}.with(c.payload(&r.Payload))
}

// readRequest reads a job to schedule, by giving its fields to read.
func (c *call) readRequest(read func(fields) error) (r jobs.Request, err error) {
	debounce := jobs.DebounceTimes{Quiet: noDebounce}
	err = read(c.jobFields(&r).
		with(fields{"key": key(&r.Key), "replace": boolean(&r.Replace), "unique_for": length(&r.UniqueFor)}).
		with(fields{"debounce": duration(&debounce.Quiet), "debounce_most": duration(&debounce.Most)}).
		with(oneOf(fields{"in": duration(&r.In), "at": instant(&r.At)})).
		with(oneOf(fields{"start_within": length(&r.StartWithin), "start_by": instant(&r.StartBy)})))
	if debounce.Quiet != noDebounce {
		r.Debounce = &debounce
	} else if err == nil && debounce.Most != 0 {
		err = problemf(invalid, `debounce_most belongs to a debounce: give "debounce" too`)
	}
	return r, err
}

// noDebounce stands for a debounce that is not given, since 0 is one.
const noDebounce time.Duration = math.MinInt64

func schedule(c *call) (answer, error) {
	request, err := c.readRequest(func(into fields) error { return c.read(c.payloadBody(), into) })
	if err != nil {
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
			request, err := c.readRequest(func(into fields) error { return into.read(object) })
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
