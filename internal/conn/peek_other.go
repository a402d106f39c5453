//go:build !unix

package conn

import "net"

// closedByPeer cannot tell on this platform, so the next call finds a closed connection, and is
// repeated.
func closedByPeer(net.Conn) bool { return false }
