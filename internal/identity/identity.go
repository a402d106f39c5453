// Package identity names pools and movers, and the version of dueq that they run.
package identity

import (
	"crypto/rand"
	"fmt"
	"os"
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

// New returns a name that tells an operator where to look, and that no other
// start shares, though containers do share host names and process ids. It holds
// only letters, digits, dots and hyphens.
func New() string {
	host := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '.' {
			return r
		}
		return '-'
	}, strings.ToLower(Host()))
	return fmt.Sprintf("%s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:8]))
}
