package faults

import (
	"flag"
	"log"
	"testing"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
)

const actorPackage = "github.com/dueq-go/dueq/integration_test/internal/actor"

var dueq, actor harness.Binary

func TestMain(m *testing.M) {
	// These tests mostly wait for leases, so more can run at once than there are
	// cores. The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	dueq, actor = harness.MustBuild(harness.Command), harness.MustBuild(actorPackage)
	containers.Main(m)
}
