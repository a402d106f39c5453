// Package identity names pools and movers, and the version of dueq that they run.
package identity

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
)

// Host returns the machine's name.
func Host() string {
	host, err := os.Hostname()
	if err != nil || host == "" {
		return "unknown"
	}
	return host
}

// New returns a unique name for a pool or mover. The host name and process id tell an operator
// where to look, and a random suffix keeps the name unique where containers share both. The name
// contains only letters, digits, dots and hyphens.
func New() string { return Process() + strings.ToLower(rand.Text()[:8]) }

// Process returns how the names of this process's pools and movers begin.
func Process() string {
	host := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '.' {
			return r
		}
		return '-'
	}, strings.ToLower(Host()))
	return fmt.Sprintf("%s-%d-", host, os.Getpid())
}

const module = "github.com/dueq-go/dueq"

// Version returns the version of dueq in this program, whether dueq is the main module or a
// dependency. It is "(devel)" if the build does not say.
func Version() string {
	build, _ := debug.ReadBuildInfo()
	return cmp.Or(versionIn(build), "(devel)")
}

func versionIn(build *debug.BuildInfo) string {
	if build == nil {
		return ""
	}
	for _, m := range append([]*debug.Module{&build.Main}, build.Deps...) {
		switch {
		case m.Path != module:
		case m.Replace != nil:
			return m.Replace.Version
		default:
			return m.Version
		}
	}
	return ""
}
