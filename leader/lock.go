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

// A sighting is the owner of the lock, and what was left of its lease.
type sighting struct {
	owner string
	left  time.Duration
}

// take takes or renews the lock, and returns its owner and the rest of its lease.
func (l lock) take(ctx context.Context, before sighting) (now sighting, err error) {
	// An owner renews three times a lease, so its full lease is less than twice the remaining time
	// that was seen.
	longest := 2 * max(before.left, l.lease)
	err = l.conn.Try(ctx, l.key, func(c *conn.Conn) error {
		r := conn.Read(c.Eval(takeScript, l.key, l.id, l.lease.Milliseconds(), before.owner, longest.Milliseconds()))
		now = sighting{owner: r.Text(), left: time.Duration(r.Int()) * time.Millisecond}
		return r.Err()
	})
	return now, err
}

func (l lock) release(ctx context.Context) error {
	return l.conn.Try(ctx, l.key, func(c *conn.Conn) error {
		_, err := c.Eval(releaseScript, l.key, l.id, l.channel())
		return err
	})
}

// channel is where a release of the lock is announced.
func (l lock) channel() string { return l.key + ":released" }
