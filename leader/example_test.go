package leader_test

import (
	"context"
	"fmt"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/leader"
)

func Example() {
	server, err := embedded.Start() // stands in for your Redis
	if err != nil {
		panic(err)
	}
	defer server.Close()

	candidate, err := leader.New(server.URL(), "reports:leader", leader.Config{})
	if err != nil {
		panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	candidate.Run(ctx, func(ctx context.Context) error {
		fmt.Println("leading")
		stop() // as a signal would
		<-ctx.Done()
		fmt.Println("handing over")
		return nil
	})
	// Output:
	// leading
	// handing over
}
