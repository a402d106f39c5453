package conn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/wait"
)

const (
	// otherSentinelsWait is how long the other sentinels are waited for once one has answered.
	otherSentinelsWait = 50 * time.Millisecond
	// pollAfterFailureFor is how long a subscription can be dead without the client's knowing.
	pollAfterFailureFor = pingEvery + 2*ioTimeout
	// leaveOldPrimaryIn is how long the other clients may take to leave an old primary. Until then a
	// worker can start a job there, so no change is made on the new primary.
	leaveOldPrimaryIn = 3 * refreshGap
)

// A sentinelGroup is the topology of one primary that sentinels name.
//
// After a failover the old primary can take writes for many seconds, all of which are lost. So the
// group listens for +switch-master, or polls if the user may not subscribe, and closes every
// connection to the old primary at once.
type sentinelGroup struct {
	client    *Client
	sentinels []*Client
	primary   atomic.Pointer[string] // its address; nil until a sentinel has answered

	startWatching, warnOfPolling, warnOfReplicas sync.Once
	pollUntil, switchedAt                        atomic.Int64 // Unix ns

	mu    sync.Mutex // guards epoch, and orders changes of primary
	epoch int64
}

func newSentinelGroup(c *Client) *sentinelGroup {
	g := &sentinelGroup{client: c}
	for _, addr := range c.target.addrs {
		sentinel := New(Target{
			network: "tcp", addrs: []string{addr}, tls: c.target.tls,
			login: c.target.sentinelLogin, credentials: c.target.sentinelCredentials,
			allowDataLoss: true, // a sentinel is given no jobs
		}, ioTimeout)
		sentinel.Warn = func(message string) { c.Warn(message) }
		g.sentinels = append(g.sentinels, sentinel)
	}
	return g
}

func (g *sentinelGroup) locate(ctx context.Context, _ string) (string, error) {
	g.startWatching.Do(func() {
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

// noteFailure polls the sentinels for a while, because the subscriptions may have gone silent
// together with the connection that has failed.
func (g *sentinelGroup) noteFailure() {
	g.pollUntil.Store(time.Now().Add(pollAfterFailureFor).UnixNano())
	g.refreshSoon()
}

// refreshSoon looks the primary up again in the background, and goes on doing so until pollUntil.
func (g *sentinelGroup) refreshSoon() {
	g.client.refreshSoon(func(ctx context.Context) error {
		if time.Now().UnixNano() < g.pollUntil.Load() {
			defer g.refreshSoon()
		}
		return g.refresh(ctx)
	})
}

func (g *sentinelGroup) redirect(string, error) bool { return false }

func (g *sentinelGroup) close() {
	for _, s := range g.sentinels {
		s.Close()
		s.disconnect(s.String()) // so as not to wait for a silent sentinel
	}
}

// A sentinelReply is the primary that one sentinel names.
type sentinelReply struct {
	addr  string
	epoch int64
	state Info // of the primary, or during a failover of the old primary
	// isBeingPromoted is set while this sentinel makes the other replicas follow addr.
	isBeingPromoted bool
	err             error
}

// refresh asks all sentinels for the primary, and believes the sentinel with the highest epoch,
// which has seen the latest failover.
func (g *sentinelGroup) refresh(ctx context.Context) error {
	replies := make(chan sentinelReply, len(g.sentinels))
	for _, s := range g.sentinels {
		if !g.client.spawn(func(ctx context.Context) { replies <- g.askForPrimary(ctx, s) }) {
			return &Error{cause: ErrClosed}
		}
	}
	best, answered := sentinelReply{err: errors.New("no sentinel has answered")}, 0
	var timeUp <-chan time.Time
collect:
	for range g.sentinels {
		select {
		case reply := <-replies:
			if reply.err == nil {
				answered++
				if answered == 1 {
					timeUp = time.After(otherSentinelsWait)
				}
			}
			if best.err != nil || reply.err == nil && reply.epoch > best.epoch {
				best = reply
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
	old := g.primary.Load()
	hasSwitched := old != nil && *old != best.addr
	if hasSwitched || old == nil && best.isBeingPromoted {
		g.switchedAt.Store(time.Now().UnixNano())
	}
	g.primary.Store(&best.addr)
	if hasSwitched {
		g.client.disconnect(*old)
	}
	return nil
}

func (g *sentinelGroup) askForPrimary(ctx context.Context, sentinel *Client) (reply sentinelReply) {
	err := sentinel.Try(ctx, "", func(c *Conn) (err error) {
		reply, err = g.readPrimary(c)
		return err
	})
	switch {
	case loginRefused(err):
		err = &Error{cause: fmt.Errorf("the sentinel at %s refuses the login: give its own with ?sentinel_password= and, if it has one, sentinel_user=", sentinel)}
	case RefusalOf(err).Denied():
		err = &Error{cause: withRemedy(fmt.Errorf("the sentinel at %s does not let this user ask for the primary", sentinel),
			"give the user +sentinel|master +sentinel|get-master-addr-by-name "+SentinelRights)}
	case err != nil && !Unavailable(err):
		err = &Error{cause: fmt.Errorf("ask the sentinel at %s for the primary %q: %w", sentinel, g.client.target.master, err)}
	}
	reply.err = err
	return reply
}

func (g *sentinelGroup) readPrimary(sentinel *Conn) (reply sentinelReply, err error) {
	// The epoch is read first, since an address that is newer than its epoch is harmless.
	if reply.state, err = redis.StringMap(sentinel.Do("SENTINEL", "MASTER", g.client.target.master)); err != nil {
		return reply, err
	}
	addr := Read(sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", g.client.target.master))
	reply.epoch, reply.addr = reply.state.Int("config-epoch"), net.JoinHostPort(addr.Text(), addr.Text())
	reply.isBeingPromoted = reply.addr != net.JoinHostPort(reply.state["ip"], reply.state["port"])
	return reply, addr.Err()
}

const (
	switchChannel = "+switch-master"
	// The sentinel that leads a failover announces the switch only once the other replicas follow
	// the new primary, which takes seconds. But it names the new primary from the promotion on.
	promotionChannel = "+promoted-slave"
	// pollEvery is how often the sentinels are asked while one of them refuses a subscription.
	pollEvery = 250 * time.Millisecond
)

// SentinelRights are the ACL rules that let a sentinel's user hear of a failover.
const SentinelRights = "+subscribe +ping +sentinel|replicas &" + switchChannel + " &" + promotionChannel

func (g *sentinelGroup) heardOfPromotion(message string) {
	if strings.Contains(message, " @ "+g.client.target.master+" ") {
		g.refreshSoon()
	}
}

// watchSentinel looks the primary up again whenever it may have changed, until ctx ends.
func (g *sentinelGroup) watchSentinel(ctx context.Context, sentinel *Client) {
	heard := func(message string) {
		if message == "" || strings.HasPrefix(message, g.client.target.master+" ") {
			g.refreshSoon()
		}
	}
	sentinel.subscribe(ctx, switchChannel, heard, func(refusal error) {
		if loginRefused(refusal) || !refused(refusal) { // polling this sentinel would fail too
			wait.Sleep(ctx, resubscribeAfter, nil)
			return
		}
		g.warnOfPolling.Do(func() {
			g.client.Warn(fmt.Sprintf("the sentinel at %s does not let this user listen for failovers, so it is asked every %s: give the user %s",
				sentinel, pollEvery, SentinelRights))
		})
		for until := time.Now().Add(resubscribeAfter); time.Now().Before(until) && ctx.Err() == nil; {
			g.refreshSoon()
			// All sentinels' loops wake together, and so share a look-up.
			wait.Sleep(ctx, time.Until(time.Now().Truncate(pollEvery).Add(pollEvery)), nil)
		}
	})
}

// A SentinelTrial is how an attempt to listen to one sentinel went.
type SentinelTrial struct {
	Addr string
	Err  error
}

// TrySentinels tries to listen for failovers on each of the URL's sentinels, if it has any.
func (c *Client) TrySentinels(ctx context.Context) []SentinelTrial {
	group, ok := c.topology.(*sentinelGroup)
	if !ok {
		return nil
	}
	trials := make([]SentinelTrial, len(group.sentinels))
	var all sync.WaitGroup
	for i, sentinel := range group.sentinels {
		all.Go(func() {
			d := sentinel.Dedicated("")
			defer d.Close()
			trials[i] = SentinelTrial{Addr: sentinel.String(), Err: d.Try(ctx, func(cn *Conn) error {
				if _, err := cn.Do("PING"); err != nil {
					return err
				}
				if _, err := cn.Do("SENTINEL", "REPLICAS", c.target.master); err != nil {
					return err
				}
				return Read(cn.Do("SUBSCRIBE", switchChannel, promotionChannel)).Err()
			})}
		})
	}
	all.Wait()
	return trials
}
