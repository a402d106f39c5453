//go:build unix

package child

import (
	"os"
	"syscall"
)

// Suspend stops p until Resume.
func Suspend(p *os.Process) error { return p.Signal(syscall.SIGSTOP) }

// Resume lets a suspended p go on.
func Resume(p *os.Process) error { return p.Signal(syscall.SIGCONT) }
