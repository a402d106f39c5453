// Package conn connects to Redis: it finds the server that holds a key, pools
// connections to it, bounds every call in time and says of a failed call
// whether it may have taken effect.
package conn

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

// ioTimeout is how long a server may stay silent before its connection counts as lost.
const ioTimeout = 2 * time.Second

// A topology knows which server holds a key.
type topology interface {
	locate(ctx context.Context, key string) (addr string, err error)
	// doubt reports that addr failed, so that what led to it is looked up again.
	doubt(addr string)
}

// standalone is the topology of one server.
type standalone string

func (s standalone) locate(context.Context, string) (string, error) { return string(s), nil }
func (standalone) doubt(string)                                     {}

// A Client is safe for concurrent use. It dials when first used.
type Client struct {
	target   Target
	timeout  time.Duration
	topology topology
	failures atomic.Uint64

	mu      sync.Mutex
	servers map[string]*server // by address
	closed  bool
}

// New returns a client for t. The timeout is for a Do whose context has no deadline.
func New(t Target, timeout time.Duration) *Client {
	return &Client{target: t, timeout: timeout, topology: standalone(t.addrs[0]), servers: map[string]*server{}}
}

// String names the client's target without its credentials.
func (c *Client) String() string { return c.target.String() }

// Failures counts lost connections. When it changes, Redis may have restarted.
func (c *Client) Failures() uint64 { return c.failures.Load() }

// Close closes the pooled connections. Later calls fail with ErrClosed.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, srv := range c.servers {
		srv.close()
	}
}

// Do runs call on the server that holds key, and again after each passing
// failure until ctx ends. The call must be safe to repeat.
func (c *Client) Do(ctx context.Context, key string, call func(*Conn) error) error {
	deadline := Deadline(ctx, c.timeout)
	var (
		backoff Backoff
		last    *Error
	)
	for {
		err := c.attempt(ctx, deadline, key, call)
		if err == nil {
			return nil
		}
		last = err.after(last)
		if !err.passing {
			return last
		}
		if !backoff.wait(ctx, deadline) {
			return last.givenUp(ctx)
		}
	}
}

// Try is Do without the repeats, for loops that have their own.
func (c *Client) Try(ctx context.Context, key string, call func(*Conn) error) error {
	if err := c.attempt(ctx, Deadline(ctx, time.Minute), key, call); err != nil {
		return err
	}
	return nil
}

// Deadline returns ctx's deadline or, when it has none, the time after fallback.
func Deadline(ctx context.Context, fallback time.Duration) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	return time.Now().Add(fallback)
}

func (c *Client) attempt(ctx context.Context, deadline time.Time, key string, call func(*Conn) error) *Error {
	if err := ctx.Err(); err != nil {
		return &Error{cause: err}
	}
	addr, err := c.topology.locate(ctx, key)
	if err != nil {
		return unreachable(c.String(), err)
	}
	srv := c.server(addr)
	if srv == nil {
		return &Error{cause: ErrClosed}
	}
	raw, err := srv.borrow(ctx, deadline)
	if err != nil {
		if ctx.Err() != nil { // the caller gave up, which says nothing of the server
			return unreachable(addr, err)
		}
		return c.note(srv, unreachable(addr, err))
	}
	defer srv.giveBack(raw)

	cn := Conn{raw: raw, deadline: deadline}
	if err := call(&cn); err != nil {
		return c.note(srv, cn.failure(addr, err))
	}
	return nil
}

// server returns the connections to addr, or nil after Close.
func (c *Client) server(addr string) *server {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	if c.servers[addr] == nil {
		c.servers[addr] = newServer(addr, func(ctx context.Context) (redis.Conn, error) { return c.dial(ctx, addr, c.target.login) })
	}
	return c.servers[addr]
}

// note drops every pooled connection to a server that has failed. They share
// its fate, and finding that out one by one would cost a time-out each.
func (c *Client) note(srv *server, err *Error) *Error {
	if !err.passing {
		return err
	}
	c.failures.Add(1)
	c.topology.doubt(srv.addr)
	c.mu.Lock()
	defer c.mu.Unlock()
	// A late failure of connections that were dropped must not take their successors too.
	if c.servers[srv.addr] == srv {
		delete(c.servers, srv.addr)
		srv.close()
	}
	return err
}

func (c *Client) dial(ctx context.Context, addr string, l login) (redis.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	password := l.password
	if l.user != "" && password == "" {
		// Without one redigo would not log in, and the default user would stand
		// in for this one. A user that has no password accepts any.
		password = "none"
	}
	raw, err := redis.DialContext(ctx, c.target.network, addr,
		redis.DialUseTLS(c.target.tls != nil), redis.DialTLSConfig(c.target.tls),
		redis.DialTLSHandshakeTimeout(ioTimeout), redis.DialWriteTimeout(ioTimeout+transferTime(maxRequestBytes)),
		redis.DialUsername(l.user), redis.DialPassword(password), redis.DialDatabase(l.db))
	if err != nil {
		return nil, fmt.Errorf("connect: %w", withoutSecret(err, l.password))
	}
	return raw, nil
}
