package conn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

// otherSentinelsWait is how long the other sentinels are waited for once one has answered.
const otherSentinelsWait = 50 * time.Millisecond

const (
	// pollAfterFailureFor is how long a subscription can be dead without the client's knowing.
	pollAfterFailureFor = pingEvery + 2*ioTimeout
	// leaveOldPrimaryIn is how long the other clients may take to leave an old primary. Until then a
	// worker can start a job there, so no change is made on the new one.
	leaveOldPrimaryIn = 3 * refreshGap
)

// A sentinelGroup is the topology of one primary that sentinels name.
//
// After a failover the old primary can take writes for many seconds, all of which are lost. So the
// group listens for +switch-master, or polls if the user may not subscribe, and closes every
// connection to the old primary at once.
type sentinelGroup struct {
	client                               *Client
	sentinels                            []*Client
	watch, warnOfPolling, warnOfReplicas sync.Once
	primary                              atomic.Pointer[string]
	pollUntil, switchedAt                atomic.Int64 // Unix ns

	mu    sync.Mutex // guards epoch, and orders changes of primary
	epoch int64
}

func newSentinelGroup(c *Client) *sentinelGroup {
	g := &sentinelGroup{client: c}
	for _, addr := range c.target.addrs {
		t := Target{network: "tcp", addrs: []string{addr}, login: c.target.sentinelLogin, credentials: c.target.sentinelCredentials, tls: c.target.tls}
		t.allowDataLoss = true // a sentinel is given no jobs
		sentinel := New(t, ioTimeout)
		sentinel.Warn = func(message string) { c.Warn(message) }
		g.sentinels = append(g.sentinels, sentinel)
	}
	return g
}

func (g *sentinelGroup) locate(ctx context.Context, _ string) (string, error) {
	g.watch.Do(func() {
		for _, s := range g.sentinels {
			g.client.spawn(func(ctx context.Context) { g.watchSentinel(ctx, s) })
			g.client.spawn(func(ctx context.Context) { s.Subscribe(ctx, promotionChannel, g.heardOfPromotion) })
		}
	})
	if g.primary.Load() == nil {
		if err := g.refresh(ctx); err != nil {
			return "", err
		}
	}
	return *g.primary.Load(), nil
}

func (g *sentinelGroup) primaries(ctx context.Context) ([]string, error) {
	addr, err := g.locate(ctx, "")
	return []string{addr}, err
}

// doubt looks the primary up again. If a connection has failed, the subscriptions may have gone
// silent with it, so the client polls for a while.
func (g *sentinelGroup) doubt(failed string) {
	if failed != "" {
		g.pollUntil.Store(time.Now().Add(pollAfterFailureFor).UnixNano())
	}
	g.client.refreshSoon(func(ctx context.Context) error {
		if time.Now().UnixNano() < g.pollUntil.Load() {
			defer g.doubt("")
		}
		return g.refresh(ctx)
	})
}

func (g *sentinelGroup) redirect(string, error) bool { return false }

func (g *sentinelGroup) close() {
	for _, s := range g.sentinels {
		s.Close()
		s.sever(s.String()) // so as not to wait for a silent sentinel
	}
}

// A sentinelReply is the primary that one sentinel names.
type sentinelReply struct {
	addr  string
	epoch int64
	state Info // of the primary, or during a failover of the old primary
	// isBeingPromoted is set while this sentinel turns the other replicas to addr.
	isBeingPromoted bool
	err             error
}

// refresh asks all sentinels, and uses the answer of the sentinel that has seen the latest failover.
func (g *sentinelGroup) refresh(ctx context.Context) error {
	replies := make(chan sentinelReply, len(g.sentinels))
	for _, s := range g.sentinels {
		if !g.client.spawn(func(ctx context.Context) { replies <- g.ask(ctx, s) }) {
			return &Error{cause: ErrClosed}
		}
	}
	best, answered := sentinelReply{err: errors.New("no sentinel has answered")}, 0
	var timeUp <-chan time.Time
collect:
	for range g.sentinels {
		select {
		case o := <-replies:
			if o.err == nil {
				answered++
				if answered == 1 {
					timeUp = time.After(otherSentinelsWait)
				}
			}
			if best.err != nil || o.err == nil && o.epoch > best.epoch {
				best = o
			}
		case <-timeUp:
			break collect
		case <-ctx.Done():
			break collect
		}
	}
	if best.err != nil {
		return best.err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	// An older epoch comes from a sentinel that lags, and is ignored. But if every sentinel has
	// answered with an older epoch, the sentinels were reset.
	if best.epoch < g.epoch && answered < len(g.sentinels) {
		return nil
	}
	g.epoch = best.epoch
	if old := g.primary.Load(); old == nil && best.isBeingPromoted || old != nil && *old != best.addr {
		g.switchedAt.Store(time.Now().UnixNano())
	}
	if old := g.primary.Swap(&best.addr); old != nil && *old != best.addr {
		g.client.sever(*old)
	}
	return nil
}

func (g *sentinelGroup) ask(ctx context.Context, sentinel *Client) sentinelReply {
	var o sentinelReply
	name := g.client.target.master
	err := sentinel.Try(ctx, "", func(c *Conn) (err error) {
		o, err = g.readPrimary(c)
		return err
	})
	o.err = err
	switch {
	case loginRefused(o.err):
		o.err = &Error{cause: fmt.Errorf("the sentinel at %s refuses the login: give its own with ?sentinel_password= and, if it has one, sentinel_user=", sentinel)}
	case RefusalOf(o.err).Denied():
		o.err = &Error{cause: withRemedy(fmt.Errorf("the sentinel at %s does not let this user ask for the primary", sentinel),
			"give the user +sentinel|master +sentinel|get-master-addr-by-name "+SentinelRights)}
	case o.err != nil && !Unavailable(o.err):
		o.err = &Error{cause: fmt.Errorf("ask the sentinel at %s for the primary %q: %w", sentinel, name, o.err)}
	}
	return o
}

func (g *sentinelGroup) readPrimary(sentinel *Conn) (o sentinelReply, err error) {
	// The epoch first: an address newer than its epoch is harmless.
	if o.state, err = redis.StringMap(sentinel.Do("SENTINEL", "MASTER", g.client.target.master)); err != nil {
		return o, err
	}
	addr := Read(sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", g.client.target.master))
	o.epoch, o.addr = o.state.Int("config-epoch"), net.JoinHostPort(addr.Text(), addr.Text())
	o.isBeingPromoted = o.addr != net.JoinHostPort(o.state["ip"], o.state["port"])
	return o, addr.Err()
}
