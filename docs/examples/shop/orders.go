package main

import (
	"context"
	"strconv"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// An Order is the argument of a job. It is stored as JSON: {"id":1042}.
type Order struct {
	ID int `json:"id"`
}

// Key is the name by which the shop finds the order's job again.
func (o Order) Key() string { return strconv.Itoa(o.ID) }

// CloseOrder is the kind of job that closes an unpaid order.
var CloseOrder = jobs.Define[Order]("order.close", jobs.Queue("orders"))

func closeLater(ctx context.Context, s jobs.Scheduler, o Order) error {
	_, err := CloseOrder.ScheduleIn(ctx, s, 10*time.Minute, o, jobs.Key(o.Key()))
	return err
}

func keepOpen(ctx context.Context, s jobs.Scheduler, o Order) error {
	_, err := CloseOrder.Cancel(ctx, s, o.Key())
	return err
}
