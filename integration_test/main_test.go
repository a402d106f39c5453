package integration

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testredis"
)

var built harness.Binary

func TestMain(m *testing.M) {
	dir, err := buildDir()
	if err == nil {
		built, err = harness.Build(context.Background(), dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	testredis.Main(m)
}

// buildDir is beside the test binary, where "go test" tidies up even after a panic.
func buildDir() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(filepath.Dir(self), "dueq-")
}

// binary returns the built dueq.
func binary() harness.Binary {
	visitSources()
	return built
}

// visitSources lists the binary's sources from inside a test. That is how
// "go test" learns that a cached result depends on them.
var visitSources = sync.OnceFunc(func() {
	for _, dir := range []string{"cmd", "internal", "jobs", "leader", "mover", "pool"} {
		_ = filepath.WalkDir(filepath.Join("..", dir), func(string, fs.DirEntry, error) error { return nil })
	}
})
