package harness

import (
	"context"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// MustBuild is BuildProgram for a TestMain: it ends the process if it fails. It builds
// beside the test binary, where "go test" tidies up even after a panic.
func MustBuild(pkg string) Binary {
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp(filepath.Dir(self), "dueq-")
	if err != nil {
		log.Fatal(err)
	}
	built, err := BuildProgram(context.Background(), dir, pkg)
	if err != nil {
		log.Fatal(err)
	}
	return built
}

// VisitSources lists the binaries' sources under the module's root. Called from
// inside a test, it is how "go test" learns that a cached result depends on them.
func VisitSources(root string) {
	for _, dir := range []string{"cmd", "integration_test/internal", "internal", "jobs", "leader", "mover", "pool"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil })
	}
}

// StartFor runs a process until the test ends, and shows its log if the test fails.
func (l Launcher) StartFor(t testing.TB, args ...string) *Process {
	t.Helper()
	p, err := l.Start(args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Stderr.String(), "DATA RACE") {
			t.Errorf("%v:\n%s", p, p.Stderr.Tail(100))
		} else if t.Failed() {
			t.Logf("%v:\n%s", p, p.Stderr.Tail(20))
		}
	})
	return p
}
