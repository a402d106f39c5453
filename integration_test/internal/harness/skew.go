package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	readClock = "sec, nsec, mono := runtimeNow()\n"
	skewedNow = `package time

import "syscall"

var wallSkew = func() int64 {
	text, _ := syscall.Getenv("WALL_CLOCK_SKEW")
	d, _ := ParseDuration(text)
	return int64(d / Second)
}()
`
)

// Skew returns the variable, for Launcher.Env, that sets the wall clock of a
// program from BuildSkewed off by d, in whole seconds.
func Skew(d time.Duration) string { return "WALL_CLOCK_SKEW=" + d.String() }

// BuildSkewed compiles a main package against a package time that heeds Skew.
// Go reads the clock without libc, so no preloaded library could do that. The
// first build compiles the standard library, and so has no race detector.
//
// With a toolchain that cannot be patched the error is errors.ErrUnsupported.
func BuildSkewed(ctx context.Context, dir, pkg string) (Binary, error) {
	out, err := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		return "", fmt.Errorf("find the Go toolchain: %w", err)
	}
	root, cache, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	if strings.HasPrefix(root, cache+string(filepath.Separator)) {
		return "", fmt.Errorf("%w: no overlay applies to a toolchain in the module cache", errors.ErrUnsupported)
	}
	home := filepath.Join(root, "src", "time")
	source, err := os.ReadFile(filepath.Join(home, "time.go"))
	if err != nil {
		return "", err
	}
	if !strings.Contains(string(source), readClock) {
		return "", fmt.Errorf("%w: time.Now no longer has the line %q", errors.ErrUnsupported, readClock)
	}

	replace := map[string]string{}
	for name, text := range map[string]string{
		"time.go": strings.ReplaceAll(string(source), readClock, readClock+"sec += wallSkew\n"),
		"skew.go": skewedNow,
	} {
		replace[filepath.Join(home, name)] = filepath.Join(dir, name)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		return "", err
	}
	file := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(file, overlay, 0o600); err != nil {
		return "", err
	}
	return build(ctx, dir, pkg, "-overlay", file)
}
