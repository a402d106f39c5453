package mover_test

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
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

	err = mover.Run(ctx, c, mover.Config{KeepDeadFor: 7 * 24 * time.Hour, OnEvent: func(e jobs.Event) {
		fmt.Println(e.Type)
		stop()
	}})
	if err != nil {
		panic(err)
	}
	// Output:
	// leading
	// following
}
