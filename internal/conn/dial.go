package conn

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/wait"
)

func (c *Client) dial(ctx context.Context, addr string) (*link, error) {
	deadline := wait.Deadline(ctx, time.Minute)
	if by, ok := ctx.(dialBy); ok {
		ctx = by.Context
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	login, err := c.readLogin(ctx)
	if err != nil {
		return nil, err
	}

	ctx, cancelConnect := context.WithTimeout(ctx, ioTimeout)
	defer cancelConnect()
	l := &link{client: c, login: login}
	dialSocket := func(ctx context.Context, network, addr string) (_ net.Conn, err error) {
		if l.socket, err = new(net.Dialer).DialContext(ctx, network, addr); err != nil {
			return nil, err
		}
		s := &socket{Conn: l.socket, client: c, addr: addr}
		c.sockets.Store(s, struct{}{})
		return s, nil
	}
	l.Conn, err = redis.DialContext(ctx, c.target.network, addr, redis.DialContextFunc(dialSocket),
		redis.DialUseTLS(c.target.tls != nil), redis.DialTLSConfig(c.target.tls),
		redis.DialTLSHandshakeTimeout(ioTimeout), redis.DialWriteTimeout(ioTimeout+transferTime(maxRequestBytes)),
		redis.DialUsername(login.user), redis.DialPassword(login.passwordToSend()), redis.DialDatabase(login.db))
	switch {
	case err == nil:
		return l, nil
	case c.target.tls != nil && hungUp(err): // a server at its maxclients cannot say so before the TLS handshake
		cause := withRemedy(fmt.Errorf("cannot reach Redis at %s: it hung up: %w", addr, err),
			"check that it is below its maxclients, that it speaks TLS, and whether it wants ?cert=FILE&key=FILE")
		return nil, &Error{cause: cause, transient: true, full: true}
	default:
		return nil, fmt.Errorf("connect: %w", withoutSecret(err, login.password))
	}
}

// A socket is a connection that sever can reach while a call is using it.
type socket struct {
	net.Conn
	client *Client
	addr   string
	// inDoubt is set from a write until the next bytes are read.
	inDoubt atomic.Bool
}

func (s *socket) Write(b []byte) (int, error) {
	s.inDoubt.Store(true)
	return s.Conn.Write(b)
}

func (s *socket) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	if n > 0 {
		s.inDoubt.Store(false)
	}
	return n, err
}

func (s *socket) Close() error {
	s.client.sockets.Delete(s)
	// Without this the system would go on sending what the server has not received, and an attempt
	// that was given up could arrive minutes after its repeat.
	if tcp, ok := s.Conn.(*net.TCPConn); ok && s.inDoubt.Load() {
		_ = tcp.SetLinger(0)
	}
	return s.Conn.Close()
}

// sever closes every connection to a server, including connections in use.
func (c *Client) sever(addr string) {
	if srv := c.server(addr); srv != nil {
		c.drop(srv)
	}
	for key := range c.sockets.Range {
		if s, ok := key.(*socket); ok && s.addr == addr {
			_ = s.Close()
		}
	}
}
