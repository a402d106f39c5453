package integration

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
)

var built harness.Binary

func TestMain(m *testing.M) {
	dir, err := harness.BuildDir()
	if err == nil {
		built, err = harness.Build(context.Background(), dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	containers.Main(m)
}

// binary returns the built dueq.
func binary() harness.Binary {
	harness.VisitSources("..")
	return built
}
