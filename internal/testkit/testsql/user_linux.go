package testsql

import (
	"os"
	"syscall"
)

// processAttr makes a server die with the tests. PostgreSQL refuses to run as
// root, so root hands the server and its directory to nobody.
func processAttr(dir string) (*syscall.SysProcAttr, error) {
	const nobody = 65534
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		return attr, nil
	}
	attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return attr, os.Chown(dir, nobody, nobody)
}
