package conn

import (
	"cmp"
	"errors"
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
// Cancelling a context does not interrupt a command, because its reply would be lost. A command
// ends with its reply, at the call's deadline, or after ioTimeout.
type Conn struct {
	raw      redis.Conn
	client   *Client // nil for a connection that is not pooled
	addr     string
	deadline time.Time
	// extraTime is added to ioTimeout for each command of this call.
	extraTime time.Duration
	// pipelined is the command that [Conn.Behind] was given, with its arguments.
	pipelined []any
	// inDoubt is set once a command may have reached the server, and was not refused.
	inDoubt bool
}

// Allow lets the server take d longer over this call's commands.
func (c *Conn) Allow(d time.Duration) { c.extraTime += d }

// AllowBytes allows for the time that n bytes take on a slow link.
func (c *Conn) AllowBytes(n int) { c.Allow(transferTime(n)) }

// Do runs a command.
func (c *Conn) Do(command string, args ...any) (reply any, err error) {
	if c.pipelined == nil {
		reply, err = redis.DoWithTimeout(c.raw, c.timeout(), command, args...)
	} else {
		name, _ := c.pipelined[0].(string)
		err = cmp.Or(c.raw.Send(command, args...), c.raw.Send(name, c.pipelined[1:]...), c.raw.Flush())
		if err == nil {
			reply, err = c.Receive()
		}
	}
	if !refused(err) {
		c.inDoubt = true
	}
	return reply, err
}

// query runs a command that changes nothing, and so does not put the call in doubt.
func (c *Conn) query(command string, args ...any) (any, error) {
	return redis.DoWithTimeout(c.raw, c.timeout(), command, args...)
}

// Read calls read, whose commands change nothing, and so do not put the call [InDoubt].
func (c *Conn) Read(read func() error) error {
	defer func(before bool) { c.inDoubt = before }(c.inDoubt)
	return read()
}

// Behind pipelines a second command after this call's only command, which saves the server a
// wake-up. It is for a [Dedicated] connection, whose next call must Receive the second command's
// reply.
func (c *Conn) Behind(command string, args ...any) { c.pipelined = append([]any{command}, args...) }

// Receive returns the reply to a command that was sent before.
func (c *Conn) Receive() (any, error) { return redis.ReceiveWithTimeout(c.raw, c.timeout()) }

// timeout returns the time limit for one command. It is never zero, which would mean no limit.
func (c *Conn) timeout() time.Duration {
	return max(min(ioTimeout+c.extraTime, time.Until(c.deadline)), time.Millisecond)
}

// Send queues a command for [Conn.Flush]. If the command cannot be sent, Flush reports that.
func (c *Conn) Send(command string, args ...any) { _ = c.raw.Send(command, args...) }

// SendScript is [Conn.Send] for a script. A server that lacks the script refuses it.
func (c *Conn) SendScript(s *Script, key string, args ...any) {
	c.Send("EVALSHA", append([]any{s.hash, "1", key}, args...)...)
}

// Flush returns the replies to the commands that were queued. See [Reply.Refused] for those that
// failed. A refusal that says nothing about its own command, but that the server is serving no
// keys, fails the whole call.
func (c *Conn) Flush() *Reply {
	r := Read(c.Do(""))
	for _, item := range r.items {
		if refusal, ok := item.(redis.Error); ok && servesNoKeys(refusal) {
			return Read(nil, refusal)
		}
	}
	return r
}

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
	if c.pipelined == nil && Says(err, "NOSCRIPT") {
		all[0] = s.source
		return c.Do("EVAL", all...)
	}
	return reply, err
}

// failure describes a call on c that ended in err.
func (c *Conn) failure(err error) *Error {
	e := explain(c.addr, err)
	if own, ok := errors.AsType[*Error](err); ok {
		e = own
	} else if c.raw.Err() != nil {
		e = unreachable(c.addr, err)
	}
	e.inDoubt = c.inDoubt
	return e
}
