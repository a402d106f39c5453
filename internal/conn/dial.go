package conn

import (
	"context"
	"fmt"
	"net"

	"github.com/gomodule/redigo/redis"
)

func (c *Client) dial(ctx context.Context, addr string) (redis.Conn, error) {
	if by, ok := ctx.(dialBy); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(by.Context, by.deadline)
		defer cancel()
	}
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	l := c.target.login
	password := l.password
	if l.user != "" && password == "" {
		// Without one redigo would not log in, and the default user would stand
		// in for this one. A user that has no password accepts any.
		password = "none"
	}
	raw, err := redis.DialContext(ctx, c.target.network, addr, redis.DialContextFunc(c.dialSocket),
		redis.DialUseTLS(c.target.tls != nil), redis.DialTLSConfig(c.target.tls),
		redis.DialTLSHandshakeTimeout(ioTimeout), redis.DialWriteTimeout(ioTimeout+transferTime(maxRequestBytes)),
		redis.DialUsername(l.user), redis.DialPassword(password), redis.DialDatabase(l.db))
	if err != nil {
		return nil, fmt.Errorf("connect: %w", withoutSecret(err, l.password))
	}
	return raw, nil
}

// A socket is a connection that sever can reach while a call is using it.
type socket struct {
	net.Conn
	client *Client
	addr   string
}

func (c *Client) dialSocket(ctx context.Context, network, addr string) (net.Conn, error) {
	raw, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: raw, client: c, addr: addr}
	c.sockets.Store(s, struct{}{})
	return s, nil
}

func (s *socket) Close() error {
	s.client.sockets.Delete(s)
	return s.Conn.Close()
}

// sever cuts every connection to a server, those in use too.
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
