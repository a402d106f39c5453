package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func ExampleKind_HandleBatch() {
	c, closeAll := connect()
	defer closeAll()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	cancelOrder := jobs.Define[string]("order.cancel")
	updateOrders := func(_ context.Context, ids []string) error {
		defer stop()
		slices.Sort(ids)
		_, err := fmt.Println("UPDATE orders SET cancelled = true WHERE NOT paid AND id IN", ids)
		return err
	}

	var r jobs.Registry
	cancelOrder.HandleBatch(&r, jobs.BatchConfig{Size: 3, Wait: time.Minute}, func(ctx context.Context, b *jobs.Batch[string]) error {
		var ids []string
		for _, j := range b.Jobs {
			if j.Args == "" {
				b.SetOutcome(j, jobs.Permanent(errors.New("no order number")))
				continue
			}
			ids = append(ids, j.Args)
		}
		return updateOrders(ctx, ids) // the outcome of all the others
	})

	must(cancelOrder.ScheduleMany(ctx, c, []jobs.Entry[string]{{Args: "1001"}, {Args: ""}, {Args: "1002"}}))
	if err := pool.Run(ctx, c, &r, pool.Config{}); err != nil {
		panic(err)
	}
	// Output: UPDATE orders SET cancelled = true WHERE NOT paid AND id IN [1001 1002]
}
