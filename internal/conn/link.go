package conn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/wait"
)

// checkAfterIdle is how long a connection may be idle before prepare checks whether the server has
// closed it. It is less than the shortest idle timeout that Redis can be given, which is a second.
const checkAfterIdle = 500 * time.Millisecond

var errClosedWhileIdle = errors.New("the server closed the idle connection")

// A link is one open connection, pooled or dedicated.
type link struct {
	redis.Conn
	client *Client
	socket net.Conn // beneath TLS
	login  datedLogin
}

func (l *link) DoWithTimeout(timeout time.Duration, command string, args ...any) (any, error) {
	reply, err := redis.DoWithTimeout(l.Conn, timeout, command, args...)
	if Says(err, tooManyClients) {
		_ = l.Close() // the server has hung up, so this must not go back to the pool
	}
	return reply, err
}

func (l *link) ReceiveWithTimeout(timeout time.Duration) (any, error) {
	return redis.ReceiveWithTimeout(l.Conn, timeout)
}

// prepare makes l fit for another call, or returns why it is to be replaced.
// No reply may be outstanding.
func (l *link) prepare(idleSince, deadline time.Time) error {
	if time.Since(idleSince) > checkAfterIdle && closedByPeer(l.socket) {
		l.client.failures.Add(1) // closed by the server's idle timeout, or by a restart
		return errClosedWhileIdle
	}
	newer := l.client.newerLogin(l.login)
	if newer == nil {
		return nil
	}
	args := []any{newer.passwordToSend()}
	if newer.user != "" {
		args = []any{newer.user, newer.passwordToSend()}
	}
	cn := Conn{raw: l, deadline: deadline}
	_, err := cn.Do("AUTH", args...)
	switch {
	case err == nil:
		l.login = *newer
	case refused(err):
		// The old login stays in force. The server may not know the new login yet, so AUTH is tried
		// again after the login is next read.
		l.login.readAt = newer.readAt
	default:
		return err
	}
	return nil
}

func (c *Client) dial(ctx context.Context, addr string) (*link, error) {
	deadline := wait.Deadline(ctx, time.Minute)
	if by, ok := ctx.(dialContext); ok {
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

// A socket is a network connection that [Client.disconnect] can close while a call is using it.
type socket struct {
	net.Conn
	client *Client
	addr   string
	// awaitsReply is set from a write until the next bytes are read.
	awaitsReply atomic.Bool
}

func (s *socket) Write(b []byte) (int, error) {
	s.awaitsReply.Store(true)
	return s.Conn.Write(b)
}

func (s *socket) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	if n > 0 {
		s.awaitsReply.Store(false)
	}
	return n, err
}

func (s *socket) Close() error {
	s.client.sockets.Delete(s)
	// Without this the system would go on sending what the server has not received, and an attempt
	// that was given up could arrive minutes after its repeat.
	if tcp, ok := s.Conn.(*net.TCPConn); ok && s.awaitsReply.Load() {
		_ = tcp.SetLinger(0)
	}
	return s.Conn.Close()
}
