// Package harness builds the dueq binary and runs it as real processes, to be
// signalled, frozen, killed and read. It serves tests and tools alike.
package harness

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
)

// A Binary is the path of a built dueq.
type Binary string

// Build compiles dueq into dir, with the race detector if the caller has it.
// The working directory must be inside the module.
func Build(ctx context.Context, dir string) (Binary, error) {
	path := filepath.Join(dir, "dueq")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	args := []string{"build", "-buildvcs=false", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	args = append(args, "github.com/dueq-go/dueq/cmd/dueq")
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build dueq: %w\n%s", err, out)
	}
	return Binary(path), nil
}
