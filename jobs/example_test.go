package jobs_test

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

type Order struct{ ID string }

var CloseOrder = jobs.Define[Order]("order.close", jobs.Queue("orders"))

// connect stands in for jobs.Open on your own Redis.
func connect() (c *jobs.Client, closeAll func()) {
	server := must(embedded.Start())
	c = must(jobs.Open(context.Background(), server.URL(), jobs.Config{}))
	return c, func() { _ = c.Close(); server.Close() }
}

func Example() {
	c, closeAll := connect()
	defer closeAll()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	// In the shop:
	for _, id := range []string{"1001", "1002"} {
		if _, err := CloseOrder.ScheduleIn(ctx, c, 50*time.Millisecond, Order{ID: id}, jobs.Key(id)); err != nil {
			panic(err)
		}
	}
	if _, err := CloseOrder.Cancel(ctx, c, "1001"); err != nil { // it was paid
		panic(err)
	}

	// In a worker:
	var r jobs.Registry
	CloseOrder.Handle(&r, func(_ context.Context, j *jobs.Job[Order]) error {
		fmt.Println("closing", j.Args.ID)
		stop()
		return nil
	})
	if err := pool.Run(ctx, c, &r, pool.Config{WithMover: true}); err != nil {
		panic(err)
	}
	// Output: closing 1002
}

func ExampleKey() {
	c, closeAll := connect()
	defer closeAll()

	key := jobs.Key("1001")
	for _, opts := range [][]jobs.Option{{key}, {key}, {key, jobs.Replace()}} {
		receipt, err := CloseOrder.ScheduleIn(context.Background(), c, time.Hour, Order{ID: "1001"}, opts...)
		if err != nil {
			panic(err)
		}
		fmt.Println(receipt.Status)
	}
	// Output:
	// created
	// duplicate
	// replaced
}

func ExampleJob_Again() {
	c, closeAll := connect()
	defer closeAll()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	remind := jobs.Define[int]("remind")
	var r jobs.Registry
	remind.Handle(&r, func(_ context.Context, j *jobs.Job[int]) error {
		fmt.Println("reminder", j.Args, "for", j.Key)
		if j.Args < 2 {
			return j.Again(10*time.Millisecond, j.Args+1)
		}
		stop()
		return nil
	})
	if _, err := remind.ScheduleIn(ctx, c, 0, 1, jobs.Key("cart-7")); err != nil {
		panic(err)
	}
	if err := pool.Run(ctx, c, &r, pool.Config{WithMover: true}); err != nil {
		panic(err)
	}
	// Output:
	// reminder 1 for cart-7
	// reminder 2 for cart-7
}
