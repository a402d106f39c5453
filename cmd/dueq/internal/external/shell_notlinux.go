//go:build unix && !linux

package external

import "syscall"

// dieWithParent has nothing to ask for here: the parent-death signal is Linux's.
func dieWithParent(*syscall.SysProcAttr) {}
