//go:build unix

package conn

import (
	"errors"
	"net"
	"syscall"
)

// closedByPeer reports, without a round trip, whether the server has ended a
// connection that awaits no reply. Anything to read on it is a farewell.
func closedByPeer(socket net.Conn) bool {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	if err != nil {
		return true
	}
	var readErr error
	err = raw.Control(func(fd uintptr) { // Go's sockets never block
		_, _, readErr = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
	})
	return err != nil || !errors.Is(readErr, syscall.EAGAIN)
}
