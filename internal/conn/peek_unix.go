//go:build unix

package conn

import (
	"errors"
	"net"
	"syscall"
)

// closedByPeer reports, without a round trip, whether the server has closed a connection that
// awaits no reply. Any data to read on such a connection means that the server is closing it.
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
