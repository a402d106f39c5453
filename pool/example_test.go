package pool_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func ExampleRun() {
	server, err := embedded.Start() // stands in for your Redis
	if err != nil {
		panic(err)
	}
	defer server.Close()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	c, err := jobs.Open(ctx, server.URL(), jobs.Config{})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	var r jobs.Registry
	send := jobs.Define[string]("sms.send", jobs.Backoff(time.Millisecond, time.Second))
	send.Handle(&r, func(_ context.Context, j *jobs.Job[string]) error {
		if j.Attempt == 1 {
			return errors.New("the gateway is busy")
		}
		return nil
	})
	r.OnEvent(func(e jobs.Event) {
		if e.Kind == send.Name() {
			fmt.Println("attempt", e.Attempt, e.Type)
		}
		if e.Type == jobs.EventDone {
			stop()
		}
	})
	if _, err := send.Schedule(ctx, c, "your code is 1234"); err != nil {
		panic(err)
	}
	if err := pool.Run(ctx, c, &r, pool.Config{Concurrency: 20, WithMover: true}); err != nil {
		panic(err)
	}
	// Output:
	// attempt 1 failed
	// attempt 2 done
}
