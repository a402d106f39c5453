package conn

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	maxRequestBytes = 4 << 20
	// slowestLink is the throughput, in bytes a second, below which a large
	// transfer counts as silence.
	slowestLink = 1 << 20
)

func transferTime(bytes int) time.Duration {
	return time.Duration(bytes) * time.Second / slowestLink
}

// A Conn is a connection lent for one call.
//
// Cancelling a context does not interrupt a command, whose reply would be lost.
// It ends with its reply, the call's deadline or ioTimeout.
type Conn struct {
	raw      redis.Conn
	client   *Client // nil for a connection that is not pooled
	addr     string
	deadline time.Time
	slack    time.Duration
	behind   []any // see Behind
	sent     int   // commands that reached, or may have reached, the server and were not refused
}

// Allow lets the server take d longer over this call's commands.
func (c *Conn) Allow(d time.Duration) { c.slack += d }

// AllowBytes allows for the time that n bytes take on a slow link.
func (c *Conn) AllowBytes(n int) { c.Allow(transferTime(n)) }

// Left returns the time until the call's deadline.
func (c *Conn) Left() time.Duration { return time.Until(c.deadline) }

// Sent reports whether a command of this call may have taken effect.
func (c *Conn) Sent() bool { return c.sent > 0 }

// Do runs a command.
func (c *Conn) Do(command string, args ...any) (reply any, err error) {
	if c.behind == nil {
		reply, err = redis.DoWithTimeout(c.raw, c.timeout(), command, args...)
	} else {
		name, _ := c.behind[0].(string)
		err = cmp.Or(c.raw.Send(command, args...), c.raw.Send(name, c.behind[1:]...), c.raw.Flush())
		if err == nil {
			reply, err = c.Receive()
		}
	}
	if !refused(err) {
		c.sent++
	}
	return reply, err
}

// ask runs a command that changes nothing, and so leaves [Conn.Sent] as it is.
func (c *Conn) ask(command string, args ...any) (any, error) {
	return redis.DoWithTimeout(c.raw, c.timeout(), command, args...)
}

// Read calls read, whose commands change nothing, and so leaves [Conn.Sent] as it is.
func (c *Conn) Read(read func() error) error {
	defer func(sent int) { c.sent = sent }(c.sent)
	return read()
}

// Behind pipelines a second command after this call's only command, which saves the server a
// wake-up. It is for a [Dedicated] connection, whose next call must Receive the second command's
// reply.
func (c *Conn) Behind(command string, args ...any) { c.behind = append([]any{command}, args...) }

// Receive returns the reply to a command that was sent before.
func (c *Conn) Receive() (any, error) { return redis.ReceiveWithTimeout(c.raw, c.timeout()) }

// timeout returns the time limit for one command. It is never zero, which would mean no limit.
func (c *Conn) timeout() time.Duration {
	return max(min(ioTimeout+c.slack, c.Left()), time.Millisecond)
}

// Send queues a command for [Conn.Flush]. If the command cannot be sent, Flush reports that.
func (c *Conn) Send(command string, args ...any) { _ = c.raw.Send(command, args...) }

// SendScript is [Conn.Send] for a script. A server that lacks the script refuses it.
func (c *Conn) SendScript(s *Script, key string, args ...any) {
	c.Send("EVALSHA", append([]any{s.hash, "1", key}, args...)...)
}

// Flush returns the replies to the commands that were queued. See [Reply.Refused] for those that
// failed.
func (c *Conn) Flush() *Reply { return Read(c.Do("")) }

// A Script is a Lua script that takes one key.
type Script struct{ source, hash string }

// NewScript returns the script with the given source.
func NewScript(source string) *Script {
	return &Script{source: source, hash: redis.NewScript(1, source).Hash()}
}

// Eval runs a script, sending its source only to a server that lacks it. If [Conn.Behind] has
// pipelined a command, which may block, Eval returns the server's NOSCRIPT error instead of sending
// the source.
func (c *Conn) Eval(s *Script, key string, args ...any) (any, error) {
	all := append(append(make([]any, 0, 3+len(args)), s.hash, "1", key), args...)
	reply, err := c.Do("EVALSHA", all...)
	if c.behind == nil && refused(err) && strings.Contains(err.Error(), "NOSCRIPT") {
		all[0] = s.source
		return c.Do("EVAL", all...)
	}
	return reply, err
}

// failure describes a call on c that ended in err.
func (c *Conn) failure(addr string, err error) *Error {
	e := explain(addr, err)
	if own, ok := errors.AsType[*Error](err); ok {
		e = own
	} else if c.raw.Err() != nil {
		e = unreachable(addr, err)
	}
	e.inDoubt = c.Sent()
	return e
}

// refused reports whether err is an error reply from the server.
func refused(err error) bool {
	if err == nil {
		return false
	}
	_, ok := errors.AsType[redis.Error](err)
	return ok
}
