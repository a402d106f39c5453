package jobs_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/dueq-go/dueq/jobs"
)

func ExampleKind_HandleBatch() {
	cancelOrder := jobs.Define[string]("order.cancel")
	updateOrders := func(_ context.Context, ids []string) error {
		_, err := fmt.Println("UPDATE orders SET cancelled = true WHERE NOT paid AND id IN", ids)
		return err
	}

	var r jobs.Registry
	cancelOrder.HandleBatch(&r, jobs.BatchConfig{Size: 50}, func(ctx context.Context, b *jobs.Batch[string]) error {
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
}
