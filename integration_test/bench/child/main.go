// Command child is one producer or worker of the benchmark, which builds and starts it.
package main

import (
	"fmt"
	"os"

	"github.com/dueq-go/dueq/integration_test/bench/workload"
)

func main() {
	if err := workload.Run(os.Getenv(workload.TaskVariable)); err != nil {
		fmt.Fprintln(os.Stderr, "child:", err)
		os.Exit(1)
	}
}
