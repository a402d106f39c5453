package conn

import (
	"context"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/wait"
)

// A Dedicated connection is for blocking commands, which would starve the pool.
// It is not safe for concurrent use.
type Dedicated struct {
	client *Client
	key    string
	server *server
	raw    redis.Conn
}

// Dedicated returns a connection to the server that holds key. It dials when
// first used and after a failure.
func (c *Client) Dedicated(key string) *Dedicated { return &Dedicated{client: c, key: key} }

// Try runs call once. Unlike a pooled call it is interrupted when ctx ends.
func (d *Dedicated) Try(ctx context.Context, call func(*Conn) error) error {
	if err := d.connect(ctx); err != nil {
		return err
	}
	raw := d.raw
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	cn := Conn{raw: raw, deadline: wait.Deadline(ctx, time.Minute)}
	err := call(&cn)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		d.Close()
		return ctx.Err()
	}
	failure := d.client.note(d.server, cn.failure(d.server.addr, err))
	if failure.transient {
		d.Close()
	}
	return failure
}

func (d *Dedicated) connect(ctx context.Context) error {
	if d.raw != nil {
		return nil
	}
	c := d.client
	addr, err := c.topology.locate(ctx, d.key)
	if err != nil {
		return unreachable(c.String(), err)
	}
	if d.server = c.server(addr); d.server == nil {
		return &Error{cause: ErrClosed}
	}
	if d.raw, err = c.dial(ctx, addr); err != nil {
		return c.noteUnreachable(ctx, d.server, err)
	}
	return nil
}

// Open reports whether the last call left the connection open.
func (d *Dedicated) Open() bool { return d.raw != nil }

// Close closes the connection.
func (d *Dedicated) Close() {
	if d.raw != nil {
		_ = d.raw.Close()
		d.raw = nil
	}
}

const pingEvery = 5 * time.Second

// Subscribe calls heard with each message on channel until ctx ends. Messages
// can be lost, so they serve only to cut a wait short. After each connect it
// calls heard with "", which stands for whatever was missed.
func (c *Client) Subscribe(ctx context.Context, channel string, heard func(message string)) {
	d := c.Dedicated(channel)
	defer d.Close()
	var backoff wait.Backoff
	for {
		err := d.Try(ctx, func(cn *Conn) error {
			return listen(cn.raw, channel, func(message string) {
				backoff.Reset()
				heard(message)
			})
		})
		d.Close()
		pause := backoff.Next()
		if !Unavailable(err) {
			pause = 2 * pingEvery // the user may not subscribe
		}
		if !wait.Sleep(ctx, pause, nil) {
			return
		}
	}
}

// listen receives until the connection fails. It pings, to tell a quiet
// channel from a dead connection.
func listen(raw redis.Conn, channel string, heard func(string)) error {
	sub := redis.PubSubConn{Conn: raw}
	if err := sub.Subscribe(channel); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var pinger sync.WaitGroup
	defer pinger.Wait()
	defer cancel()
	pinger.Go(func() {
		for wait.Sleep(ctx, pingEvery, nil) && sub.Ping("") == nil {
			continue
		}
	})
	for timeout := ioTimeout; ; timeout = pingEvery + ioTimeout {
		switch m := sub.ReceiveWithTimeout(timeout).(type) {
		case redis.Subscription:
			heard("")
		case redis.Message:
			heard(string(m.Data))
		case error:
			return m
		}
	}
}
