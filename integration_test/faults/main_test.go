package faults

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/integration_test/internal/harness"
)

const actorPackage = "github.com/dueq-go/dueq/integration_test/internal/actor"

var dueq, actor harness.Binary

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	containers.Main(m)
}

func prepare() error {
	// These tests mostly wait for leases, so more can run at once than there are
	// cores. The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	dir, err := harness.BuildDir()
	if err != nil {
		return err
	}
	if dueq, err = harness.Build(context.Background(), dir); err != nil {
		return err
	}
	actor, err = harness.BuildProgram(context.Background(), dir, actorPackage)
	return err
}
