//go:build !unix

package conn

import "net"

// closedByPeer cannot tell here, so the next call finds out, and is repeated.
func closedByPeer(net.Conn) bool { return false }
