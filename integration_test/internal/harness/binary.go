// Package harness builds the dueq binary and runs it as real processes, to be
// signalled, frozen, killed and read. It serves tests and tools alike.
package harness

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
)

// A Binary is the path of a built dueq.
type Binary string

// Command is the package of the dueq command.
const Command = "github.com/dueq-go/dueq/cmd/dueq"

// Build compiles dueq into dir, with the race detector if the caller has it.
// The working directory must be inside the module.
func Build(ctx context.Context, dir string) (Binary, error) {
	return BuildProgram(ctx, dir, Command)
}

// BuildProgram is Build for any main package.
func BuildProgram(ctx context.Context, dir, pkg string) (Binary, error) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return build(ctx, dir, pkg, "-race")
	}
	return build(ctx, dir, pkg)
}

func build(ctx context.Context, dir, pkg string, flags ...string) (Binary, error) {
	file := filepath.Join(dir, path.Base(pkg))
	if runtime.GOOS == "windows" {
		file += ".exe"
	}
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", file}, flags, []string{pkg})
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", path.Base(pkg), err, out)
	}
	return Binary(file), nil
}
