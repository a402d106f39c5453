package faults

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testredis"
)

const actorPackage = "github.com/dueq-go/dueq/integration_test/internal/actor"

var dueq, actor harness.Binary

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	testredis.Main(m)
}

func prepare() error {
	// These tests mostly wait for leases, so more can run at once than there are
	// cores. The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Beside the test binary, "go test" tidies up even after a panic.
	dir, err := os.MkdirTemp(filepath.Dir(self), "dueq-")
	if err != nil {
		return err
	}
	if dueq, err = harness.Build(context.Background(), dir); err != nil {
		return err
	}
	actor, err = harness.BuildProgram(context.Background(), dir, actorPackage)
	return err
}

// visitSources lists the binaries' sources from inside a test. That is how
// "go test" learns that a cached result depends on them.
var visitSources = sync.OnceFunc(func() {
	for _, dir := range []string{"cmd", "integration_test/internal", "internal", "jobs", "leader", "mover", "pool"} {
		_ = filepath.WalkDir(filepath.Join("..", "..", dir), func(string, fs.DirEntry, error) error { return nil })
	}
})
