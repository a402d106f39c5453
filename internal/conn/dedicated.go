package conn

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// A Dedicated connection is for blocking commands, which would starve the pool.
// It is not safe for concurrent use.
type Dedicated struct {
	client *Client
	key    string
	server *server
	raw    *link

	dialed           time.Time
	idleSince        time.Time
	replyOutstanding bool // to a command that was sent [Conn.Behind] the last call
}

// Dedicated returns a connection to the server that holds key. It dials when
// first used and after a failure.
func (c *Client) Dedicated(key string) *Dedicated { return &Dedicated{client: c, key: key} }

// Try runs call once. Unlike a pooled call it is interrupted when ctx ends.
func (d *Dedicated) Try(ctx context.Context, call func(*Conn) error) error {
	deadline := wait.Deadline(ctx, time.Minute)
	if err := d.connect(ctx, deadline); err != nil {
		return err
	}
	raw := d.raw
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	cn := Conn{raw: raw, addr: d.server.addr, deadline: deadline}
	err := call(&cn)
	d.idleSince, d.replyOutstanding = time.Now(), cn.pipelined != nil
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		d.Close()
		return ctx.Err()
	}
	// The deadline is computed again, because a subscription outlasts the default deadline.
	failure := d.client.noteFailure(wait.Deadline(ctx, time.Minute), d.server, cn.failure(err))
	if failure.transient || raw.Err() != nil {
		d.Close()
	}
	return failure
}

func (d *Dedicated) connect(ctx context.Context, deadline time.Time) error {
	if d.raw != nil && (d.replyOutstanding || d.raw.prepare(d.idleSince, deadline) == nil) {
		return nil
	}
	d.Close()
	c := d.client
	addr, err := c.Locate(ctx, d.key)
	if err != nil {
		return err
	}
	d.server = c.server(addr)
	if d.server == nil {
		return &Error{cause: ErrClosed}
	}
	if d.raw, err = c.dial(ctx, addr); err != nil {
		return c.noteUnreachable(ctx, deadline, d.server, err)
	}
	d.dialed = time.Now()
	return nil
}

// Dialed returns when the latest connection was made.
func (d *Dedicated) Dialed() time.Time { return d.dialed }

// Open reports whether the last call left the connection open.
func (d *Dedicated) Open() bool { return d.raw != nil }

// Close closes the connection.
func (d *Dedicated) Close() {
	if d.raw != nil {
		_ = d.raw.Close()
		d.raw = nil
	}
}
