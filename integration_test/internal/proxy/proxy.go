// Package proxy is a loopback TCP proxy that makes a network fail on purpose.
package proxy

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy forwards connections to one server.
type Proxy struct {
	filter   atomic.Pointer[func([]byte) bool]
	listener net.Listener
	upstream atomic.Pointer[string]
	alias    string // or ""
	running  sync.WaitGroup
	delay    atomic.Int64
	accepted atomic.Int64
	up, down wire

	mu     sync.Mutex
	links  map[*link]struct{}
	mode   mode
	traps  []*trap
	closed bool
}

type mode int

const (
	forwarding mode = iota
	cut
	silent
)

type link struct {
	client, server net.Conn
	silent         atomic.Bool
	trap           atomic.Pointer[trap] // set by the last request
	request        []byte               // what has come since the last reply, while there are traps
	answered       atomic.Bool
	midReply       bool // the last piece from the server was long enough to have more behind it
}

type trap struct {
	request, reply func([]byte) bool
	sprung         chan struct{}
}

// Start listens on a free loopback port and forwards to upstream.
func Start(upstream string) (*Proxy, error) { return start("127.0.0.1:0", upstream, "") }

const localhost = "127.0.0.1"

// StartAlias listens on upstream's port at host, another loopback address of the same length, and puts that
// in every reply in place of 127.0.0.1. With one for each server, a client that follows Sentinel or Cluster stays behind them.
func StartAlias(host, upstream string) (*Proxy, error) {
	return start(strings.Replace(upstream, localhost, host, 1), upstream, host)
}

func start(addr, upstream, alias string) (*Proxy, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, alias: alias, links: map[*link]struct{}{}}
	p.Redirect(upstream)
	p.running.Go(p.accept)
	return p, nil
}

// Addr returns the proxy's host:port.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// URL returns the proxy's redis:// address.
func (p *Proxy) URL() string { return "redis://" + p.Addr() }

// Cut closes all connections, and every new one until Heal.
func (p *Proxy) Cut() { p.set(cut, (*link).close) }

// Redirect sends new connections to another server, as a changed DNS name does. Open ones stay where they are.
func (p *Proxy) Redirect(upstream string) { p.upstream.Store(&upstream) }

// Accepted counts the connections that have come, whatever became of them.
func (p *Proxy) Accepted() int64 { return p.accepted.Load() }

// Silence makes all connections, and every new one until Heal, swallow their
// traffic without closing. Those connections stay silent for good.
func (p *Proxy) Silence() { p.set(silent, func(l *link) { l.silent.Store(true) }) }

// Heal lets new connections through.
func (p *Proxy) Heal() { p.set(forwarding, func(*link) {}) }

// Delay holds each reply back for d.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// Throttle lets each direction carry so many bytes a second, over all connections together. 0 is no limit.
func (p *Proxy) Throttle(bytesPerSecond int64) {
	p.up.rate.Store(bytesPerSecond)
	p.down.rate.Store(bytesPerSecond)
}

// DropReply loses the next reply that satisfies reply to a request that
// satisfies request, and closes its connection. The server has then done the
// work. Errors, such as NOSCRIPT, pass. The channel is closed once it has happened.
func (p *Proxy) DropReply(request, reply func([]byte) bool) <-chan struct{} {
	t := &trap{request: request, reply: reply, sprung: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, t)
	return t.sprung
}

// Filter shows every piece of traffic, in either direction, to pass. That may hold it
// up, or return false to lose it and close its connection.
func (p *Proxy) Filter(pass func([]byte) bool) { p.filter.Store(&pass) }

func (p *Proxy) passes(piece []byte) bool {
	pass := p.filter.Load()
	return pass == nil || (*pass)(piece)
}

// Has returns a test, for DropReply, of whether a message holds all the texts.
func Has(texts ...string) func([]byte) bool {
	return func(b []byte) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(b, []byte(text)) })
	}
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Cut()
	p.running.Wait()
}

func (p *Proxy) set(m mode, each func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = m
	for l := range p.links {
		each(l)
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.accepted.Add(1)
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.DialTimeout("tcp", *p.upstream.Load(), time.Second)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	refuse := p.closed || p.mode == cut
	l.silent.Store(p.mode == silent)
	p.links[l] = struct{}{}
	p.mu.Unlock()
	if refuse {
		l.close()
	}

	p.running.Go(func() {
		p.pipe(l, server, client, func(reply []byte) bool { return p.passReply(l, reply) })
		if !l.silent.Load() { // a silent link does not pass on the server's close either
			l.close()
		}
	})
	p.pipe(l, client, server, func(request []byte) bool {
		p.up.carry(len(request))
		p.arm(l, request)
		return true
	})
	l.close()
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

func (p *Proxy) pipe(l *link, from, to net.Conn, pass func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if l.silent.Load() {
			continue
		}
		if !p.passes(buffer[:n]) || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// arm looks at the whole request so far, since a long one comes in pieces.
func (p *Proxy) arm(l *link, piece []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.answered.Swap(false) {
		l.request = nil
	}
	if len(p.traps) == 0 {
		return
	}
	l.request = append(l.request, piece...)
	if i := slices.IndexFunc(p.traps, func(t *trap) bool { return t.request(l.request) }); i >= 0 {
		l.trap.Store(p.traps[i])
	}
}

func (p *Proxy) passReply(l *link, reply []byte) bool {
	// The later pieces of a long reply are already on their way behind the first.
	if !l.answered.Swap(true) || len(reply) < 1<<10 && !l.midReply {
		time.Sleep(time.Duration(p.delay.Load()))
	}
	l.midReply = len(reply) >= 1<<10
	p.down.carry(len(reply))
	if p.alias != "" && bytes.Contains(reply, []byte(localhost)) {
		copy(reply, bytes.ReplaceAll(reply, []byte(localhost), []byte(p.alias)))
	}
	t := l.trap.Swap(nil)
	if t == nil || reply[0] == '-' || !t.reply(reply) {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.traps, t)
	if i < 0 {
		return true
	}
	p.traps = slices.Delete(p.traps, i, i+1)
	close(t.sprung)
	return false
}
