package conn

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/wait"
)

const (
	pingEvery = 5 * time.Second
	// resubscribeAfter is the pause after a subscription was refused.
	resubscribeAfter = 10 * time.Second
)

// Subscribe calls heard with each message on channel until ctx ends. Messages
// can be lost, so they serve only to cut a wait short. After each connect it
// calls heard with "", which stands for whatever was missed.
func (c *Client) Subscribe(ctx context.Context, channel string, heard func(message string)) {
	c.subscribe(ctx, channel, heard, func(error) { wait.Sleep(ctx, resubscribeAfter, nil) })
}

// subscribe is like Subscribe, but calls afterRefusal when the subscription is refused, and tries
// again once afterRefusal returns.
func (c *Client) subscribe(ctx context.Context, channel string, heard func(string), afterRefusal func(error)) {
	d := c.Dedicated(channel)
	var backoff wait.Backoff
	for ctx.Err() == nil {
		err := d.Try(ctx, func(*Conn) error {
			return d.raw.listen(channel, func(message string) {
				backoff.Reset()
				heard(message)
			})
		})
		d.Close()
		if Unavailable(err) {
			wait.Sleep(ctx, backoff.Next(), nil)
		} else if err != nil {
			afterRefusal(err)
		}
	}
}

// listen receives until the connection fails. It pings, to tell a quiet channel from a dead
// connection. A subscriber cannot log in again, so listen returns nil when the login has changed,
// and the caller makes a new connection.
func (l *link) listen(channel string, heard func(string)) error {
	sub := redis.PubSubConn{Conn: l}
	if err := sub.Subscribe(channel); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var (
		pinger   sync.WaitGroup
		outdated atomic.Bool
	)
	defer pinger.Wait()
	defer cancel()
	pinger.Go(func() {
		for wait.Sleep(ctx, pingEvery, nil) && sub.Ping("") == nil {
			if l.client.newerLogin(l.login) != nil {
				outdated.Store(true)
				_ = l.Close()
			}
		}
	})
	for timeout := ioTimeout; ; timeout = pingEvery + ioTimeout {
		switch m := sub.ReceiveWithTimeout(timeout).(type) {
		case redis.Subscription:
			heard("")
		case redis.Message:
			heard(string(m.Data))
		case error:
			if outdated.Load() {
				return nil
			}
			return m
		}
	}
}
