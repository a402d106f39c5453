package external

import "syscall"

// dieWithParent covers the moment before the watchdog has heard of a command.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
