package conn

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/wait"
)

// A topology knows which server holds a key.
type topology interface {
	locate(ctx context.Context, key string) (addr string, err error)
	primaries(ctx context.Context) ([]string, error)
	// doubt tells the topology that addr has failed, so that it looks up its servers again.
	doubt(addr string)
	// redirect reports whether err names a better server, which locate now returns.
	redirect(from string, err error) bool
	// testify asks the witnesses about a primary, which says info of itself.
	testify(ctx context.Context, primary *Conn, info Info) (testimony, error)
}

func newTopology(c *Client) topology {
	switch c.target.mode {
	case sentinelMode:
		return newSentinelGroup(c)
	case clusterMode:
		return &cluster{client: c}
	default:
		return standalone(c.target.addrs[0])
	}
}

// standalone is the topology of one server.
type standalone string

func (s standalone) locate(context.Context, string) (string, error) { return string(s), nil }
func (s standalone) primaries(context.Context) ([]string, error)    { return []string{string(s)}, nil }
func (standalone) doubt(string)                                     {}
func (standalone) redirect(string, error) bool                      { return false }

const refreshGap = 100 * time.Millisecond

// refreshSoon refreshes the topology in the background, so that calls to
// healthy servers do not wait for it. Requests that come meanwhile share the next refresh.
func (c *Client) refreshSoon(refresh func(context.Context) error) {
	wait.Signal(c.stale)
	c.refresher.Do(func() {
		c.spawn(func(ctx context.Context) {
			for ctx.Err() == nil {
				select {
				case <-c.stale:
					_ = refresh(ctx) // the calls that go on failing ask again
					wait.Sleep(ctx, refreshGap, nil)
				case <-ctx.Done():
				}
			}
		})
	})
}

// spawn runs work on a goroutine that Close ends and waits for. After Close it reports false.
func (c *Client) spawn(work func(context.Context)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.background.Go(func() { work(c.life) })
	}
	return !c.closed
}
