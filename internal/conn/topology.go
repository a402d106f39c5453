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
	// noteFailure tells the topology that a server has failed, so that it looks them all up again.
	noteFailure()
	// redirect reports whether err names a better server, which locate now returns.
	redirect(from string, err error) bool
	// askWitnesses asks others about a primary. info is the primary's own answer to INFO.
	askWitnesses(ctx context.Context, primary *Conn, info Info) (witnessReport, error)
}

func newTopology(c *Client) topology {
	switch c.target.mode {
	case sentinelMode:
		return newSentinelGroup(c)
	case clusterMode:
		return &cluster{client: c, owners: make([]string, slotCount)}
	default:
		return standalone(c.target.addrs[0])
	}
}

// standalone is the topology of one server.
type standalone string

func (s standalone) locate(context.Context, string) (string, error) { return string(s), nil }
func (s standalone) primaries(context.Context) ([]string, error)    { return []string{string(s)}, nil }
func (standalone) noteFailure()                                     {}
func (standalone) redirect(string, error) bool                      { return false }

// refreshGap is the pause after each refresh in the background.
const refreshGap = 100 * time.Millisecond

// refreshSoon refreshes the topology in the background, so that calls to
// healthy servers do not wait for it. Requests that come meanwhile share the next refresh.
func (c *Client) refreshSoon(refresh func(context.Context) error) {
	wait.Signal(c.refreshWanted)
	c.startRefresher.Do(func() {
		c.spawn(func(ctx context.Context) {
			for ctx.Err() == nil {
				select {
				case <-c.refreshWanted:
					_ = refresh(ctx) // the calls that go on failing ask again
					wait.Sleep(ctx, refreshGap, nil)
				case <-ctx.Done():
				}
			}
		})
	})
}
