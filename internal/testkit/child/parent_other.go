//go:build !linux

package child

import "syscall"

// DieWithParent has nothing to ask for here: the parent-death signal is Linux's.
func DieWithParent() *syscall.SysProcAttr { return nil }
