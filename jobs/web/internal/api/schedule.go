package api

import (
	"encoding/json"
	"net/http"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

const maxBulk = 10_000

func schedule(c *call) (answer, error) {
	request := jobs.Request{Ref: c.ref()}
	err := view.ReadRequest(&request, c.maxPayload, func(into input.Fields) error { return c.read(c.payloadBody(), into) })
	if err != nil {
		return nil, err
	}
	if err := c.applyIdempotencyKey(); err != nil {
		return nil, err
	}
	receipts, err := c.client.Schedule(c.ctx, request)
	if err != nil {
		return nil, err
	}
	if receipts[0].Status == jobs.Duplicate || receipts[0].Status == jobs.Gathered {
		return ok(view.ReceiptOf(receipts[0])), nil
	}
	return reply(http.StatusCreated, view.ReceiptOf(receipts[0])), nil
}

func scheduleMany(c *call) (answer, error) {
	var requests []jobs.Request
	readJob := func(object json.RawMessage) error {
		request := jobs.Request{Ref: c.ref()}
		err := view.ReadRequest(&request, c.maxPayload, func(into input.Fields) error { return into.Read(object) })
		requests = append(requests, request)
		return err
	}
	given := false
	err := c.read(c.payloadBody(), input.Fields{"jobs": input.Given(&given, input.List(maxBulk, readJob))})
	if err != nil {
		return nil, err
	}
	if !given {
		return nil, problemf(invalid, `the jobs are missing: send {"jobs": [...]}`)
	}
	if err := c.applyIdempotencyKey(); err != nil {
		return nil, err
	}
	receipts, err := c.client.Schedule(c.ctx, requests...)
	if err != nil {
		return nil, bulkProblem(receipts, err)
	}
	return okWith("receipts", view.Each(receipts, view.ReceiptOf)), nil
}

// bulkProblem says which jobs were stored before err. Clients send the jobs again from the end of
// Receipts, so Receipts stops before the first job that may be missing. In a queue with parts, some
// later jobs may have been stored too: LaterReceipts has their receipts.
func bulkProblem(receipts []jobs.Receipt, err error) *problemError {
	p := problemOf(err)
	allAnswered := p.Code == conflict
	p.LaterReceipts = map[int]view.Receipt{}
	for i, r := range receipts {
		switch {
		case r.Status == "":
		case allAnswered || i == len(p.Receipts):
			p.Receipts = append(p.Receipts, view.ReceiptOf(r))
		default:
			p.LaterReceipts[i] = view.ReceiptOf(r)
		}
	}
	if allAnswered {
		return p
	}
	return p.afterChanges(len(p.Receipts) + len(p.LaterReceipts))
}
