// Package conn connects to Redis: it finds the server that holds a key, pools
// connections to it, bounds every call in time and says of a failed call
// whether it may have taken effect.
package conn

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// ioTimeout is how long a server may stay silent before its connection counts as lost.
const ioTimeout = 2 * time.Second

// A Client is safe for concurrent use. It dials when first used.
type Client struct {
	// Warn is called for trouble that fails no call. Set it before the first call.
	Warn func(message string)
	// Replicas is how many replicas must confirm a change in [Conn.Confirm]: a number, NoReplicas,
	// or 0 for all that were healthy lately. Set it, and the next two, before the first call too.
	Replicas int
	// ReplicaTimeout is how long one attempt waits for the replicas.
	ReplicaTimeout time.Duration
	// ReplicaNoteKey is the key that [Client.KeepReplicaNote] writes.
	ReplicaNoteKey string

	target   Target
	timeout  time.Duration
	topology topology
	failures atomic.Uint64
	sockets  sync.Map // of *socket

	replications  sync.Map                      // address -> *replication
	dataLossCheck atomic.Pointer[dataLossCheck] // nil until the server has been checked

	// The background goroutines run until Close cancels backgroundCtx.
	background     wait.Group
	backgroundCtx  context.Context
	stopBackground context.CancelFunc
	startRefresher sync.Once
	refreshWanted  chan struct{}

	startRereader sync.Once
	rereadEvery   time.Duration
	latestLogin   atomic.Pointer[datedLogin] // nil until rereadLogin first reads the login

	mu      sync.Mutex
	servers map[string]*server // by address
	closed  bool
}

// New returns a client for t. The timeout is for a Do whose context has no deadline.
func New(t Target, timeout time.Duration) *Client {
	c := &Client{target: t, timeout: timeout, servers: map[string]*server{}, Warn: func(string) {}}
	c.refreshWanted, c.rereadEvery = make(chan struct{}, 1), rereadEvery
	c.backgroundCtx, c.stopBackground = context.WithCancel(context.Background())
	c.topology = newTopology(c)
	if t.allowDataLoss {
		c.dataLossCheck.Store(&dataLossCheck{})
	}
	return c
}

// String names the client's target without its credentials.
func (c *Client) String() string { return c.target.String() }

// HasLogin reports whether the client logs in with a password or a certificate.
func (c *Client) HasLogin() bool {
	t := c.target
	hasCertificate := t.tls != nil && (len(t.tls.Certificates) > 0 || t.tls.GetClientCertificate != nil)
	return t.login.password != "" || t.credentials != nil || hasCertificate
}

// Failures counts lost connections. When it changes, Redis may have restarted.
func (c *Client) Failures() uint64 { return c.failures.Load() }

// Close closes the pooled connections. Later calls fail with ErrClosed.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	for _, srv := range c.servers {
		_ = srv.pool.Close()
	}
	c.mu.Unlock()
	c.stopBackground()
	if group, ok := c.topology.(*sentinelGroup); ok {
		group.close()
	}
	c.background.Close()
}

// spawn runs work on a goroutine that Close ends and waits for. After Close it reports false.
func (c *Client) spawn(work func(context.Context)) bool {
	return c.background.Go(func() { work(c.backgroundCtx) })
}

// Do runs call on the server that holds key, and again after each transient
// failure until ctx ends. The call must be safe to repeat.
func (c *Client) Do(ctx context.Context, key string, call func(*Conn) error) error {
	return c.repeat(ctx, key, call, func(*Error) bool { return true })
}

// DoIfUp is like Do, but fails at once if the server is unavailable. It repeats the call only while
// the server has too many clients, and once if the server hung up on the first attempt.
func (c *Client) DoIfUp(ctx context.Context, key string, call func(*Conn) error) error {
	attempts := 0
	return c.repeat(ctx, key, call, func(err *Error) bool {
		attempts++
		return err.full || attempts == 1 && hungUp(err)
	})
}

func (c *Client) repeat(ctx context.Context, key string, call func(*Conn) error, worthRepeating func(*Error) bool) error {
	deadline := wait.Deadline(ctx, c.timeout)
	var (
		backoff wait.Backoff
		last    *Error
	)
	for {
		err := c.attempt(ctx, deadline, key, call)
		if err == nil {
			return nil
		}
		last = err.merge(last)
		if !err.transient || !worthRepeating(err) {
			return last
		}
		if !wait.Sleep(ctx, min(backoff.Next(), time.Until(deadline)), nil) || !time.Now().Before(deadline) {
			return last.givenUp(ctx)
		}
	}
}

// Try is Do without the repeats, for loops that retry by themselves.
func (c *Client) Try(ctx context.Context, key string, call func(*Conn) error) error {
	if err := c.attempt(ctx, wait.Deadline(ctx, time.Minute), key, call); err != nil {
		return err
	}
	return nil
}

// Locate returns the address of the server that holds key.
func (c *Client) Locate(ctx context.Context, key string) (addr string, err error) {
	addr, err = c.topology.locate(ctx, key)
	if err != nil {
		return "", unreachable(c.String(), err)
	}
	return addr, nil
}

// EachPrimary runs call once on every primary. Only a cluster has more than one.
func (c *Client) EachPrimary(ctx context.Context, call func(addr string, c *Conn) error) error {
	addrs, err := c.topology.primaries(ctx)
	if err != nil {
		return unreachable(c.String(), err)
	}
	for _, addr := range addrs {
		if err := c.attemptAt(ctx, wait.Deadline(ctx, time.Minute), addr, func(cn *Conn) error { return call(addr, cn) }); err != nil {
			return err
		}
	}
	return nil
}

const maxRedirects = 3

// attempt runs call once on the server that holds key, following a cluster's redirects.
func (c *Client) attempt(ctx context.Context, deadline time.Time, key string, call func(*Conn) error) *Error {
	for redirects := 0; ; redirects++ {
		if err := ctx.Err(); err != nil {
			return &Error{cause: err}
		}
		addr, err := c.topology.locate(ctx, key)
		if err != nil {
			return unreachable(c.String(), err)
		}
		failure := c.attemptAt(ctx, deadline, addr, call)
		if failure == nil || !errors.Is(failure, errSlotMoved) || failure.inDoubt || redirects == maxRedirects {
			return failure
		}
	}
}

func (c *Client) attemptAt(ctx context.Context, deadline time.Time, addr string, call func(*Conn) error) *Error {
	srv := c.server(addr)
	if srv == nil {
		return &Error{cause: ErrClosed}
	}
	raw, err := srv.borrow(ctx, deadline)
	if errors.Is(err, errDropped) {
		return c.attemptAt(ctx, deadline, addr, call)
	} else if err != nil {
		return c.noteUnreachable(ctx, deadline, srv, err)
	}
	defer srv.giveBack(ctx, raw)

	cn := Conn{raw: raw, deadline: deadline, client: c, addr: addr}
	if c.dataLossCheck.Load() == nil {
		err = c.checkDataLoss(&cn)
	}
	if err == nil {
		err = call(&cn)
	}
	if err != nil {
		return c.noteFailure(deadline, srv, cn.failure(err))
	}
	srv.noteAnswer()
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
		c.servers[addr] = newServer(c, addr)
	}
	return c.servers[addr]
}

// noteFailure updates the topology and the connection pool after a failure. It drops every pooled
// connection to a server that has failed: they are all likely to be broken, and finding that out
// one by one would cost a time-out each.
func (c *Client) noteFailure(deadline time.Time, srv *server, err *Error) *Error {
	if c.topology.redirect(srv.addr, err) {
		err.cause, err.transient = errSlotMoved, true
		return err
	}
	if !err.transient || err.serverHealthy {
		return err
	}
	c.topology.noteFailure()
	// A caller that runs out of time is no sign of a failed server, unless the server has answered
	// no call for ioTimeout.
	outOfTime := !time.Now().Before(deadline) && timedOut(err)
	if err.full || outOfTime && srv.noteSilence() < ioTimeout {
		return err
	}
	c.failures.Add(1)
	c.drop(srv)
	return err
}

func (c *Client) noteUnreachable(ctx context.Context, deadline time.Time, srv *server, err error) *Error {
	if ctx.Err() != nil { // the caller gave up, which says nothing of the server
		return unreachable(srv.addr, err)
	}
	return c.noteFailure(deadline, srv, unreachable(srv.addr, err))
}

// drop closes the pool of connections to srv. The next call makes a new pool.
func (c *Client) drop(srv *server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A late failure on a pool that was already dropped must not drop the pool that replaced it.
	if c.servers[srv.addr] == srv {
		delete(c.servers, srv.addr)
		_ = srv.pool.Close()
	}
}

// disconnect closes every connection to a server, including connections in use.
func (c *Client) disconnect(addr string) {
	if srv := c.server(addr); srv != nil {
		c.drop(srv)
	}
	for key := range c.sockets.Range {
		if s, ok := key.(*socket); ok && s.addr == addr {
			_ = s.Close()
		}
	}
}
