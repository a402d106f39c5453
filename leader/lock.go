package leader

import (
	"context"
	_ "embed"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
)

var (
	//go:embed take.lua
	takeSource string
	//go:embed release.lua
	releaseSource string

	takeScript, releaseScript = conn.NewScript(takeSource), conn.NewScript(releaseSource)
)

type lock struct {
	conn    *conn.Client
	key, id string
	lease   time.Duration
}

// take takes or renews the lock. If another has it, left is the rest of its lease.
func (l lock) take(ctx context.Context) (won bool, left time.Duration, err error) {
	err = l.conn.Try(ctx, l.key, func(c *conn.Conn) error {
		r := conn.Read(c.Eval(takeScript, l.key, l.id, l.lease.Milliseconds()))
		won, left = r.Int() == 1, time.Duration(r.Int())*time.Millisecond
		return r.Err()
	})
	return won, left, err
}

func (l lock) release(ctx context.Context) error {
	return l.conn.Try(ctx, l.key, func(c *conn.Conn) error {
		_, err := c.Eval(releaseScript, l.key, l.id, l.channel())
		return err
	})
}

// watch calls released whenever the lock may have been, until ctx ends.
func (l lock) watch(ctx context.Context, released func()) {
	l.conn.Subscribe(ctx, l.channel(), func(string) { released() })
}

func (l lock) channel() string { return l.key + ":released" }
