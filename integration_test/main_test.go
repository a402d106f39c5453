package integration

import (
	"testing"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
)

var built harness.Binary

func TestMain(m *testing.M) {
	built = harness.MustBuild(harness.Command)
	containers.Main(m)
}

// binary returns the built dueq.
func binary() harness.Binary {
	harness.VisitSources("..")
	return built
}
