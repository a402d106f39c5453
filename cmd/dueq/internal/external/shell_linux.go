package external

import "syscall"

// dieWithParent keeps the shell of a killed worker from running on beside the
// job's next delivery.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
