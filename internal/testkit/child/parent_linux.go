package child

import "syscall"

// DieWithParent returns attributes with which a child is killed when its parent ends.
func DieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
