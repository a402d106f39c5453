package conn

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/wait"
)

const (
	switchChannel = "+switch-master"
	// The sentinel that leads a failover announces the switch only once it has turned the other
	// replicas, which takes seconds. It names the new primary from the promotion on.
	promotionChannel = "+promoted-slave"
	// pollEvery is how often the sentinels are asked while one refuses to announce failovers.
	pollEvery = 250 * time.Millisecond
)

// SentinelRights are the ACL rules that let a sentinel's user hear of a failover.
const SentinelRights = "+subscribe +ping +sentinel|replicas &" + switchChannel + " &" + promotionChannel

func (g *sentinelGroup) heardOfPromotion(message string) {
	if strings.Contains(message, " @ "+g.client.target.master+" ") {
		g.doubt("")
	}
}

// watchSentinel looks the primary up again whenever it may have changed, until ctx ends.
func (g *sentinelGroup) watchSentinel(ctx context.Context, sentinel *Client) {
	heard := func(message string) {
		if message == "" || strings.HasPrefix(message, g.client.target.master+" ") {
			g.doubt("")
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
			g.doubt("")
			// All sentinels' loops wake together, and so share a look-up.
			wait.Sleep(ctx, time.Until(time.Now().Truncate(pollEvery).Add(pollEvery)), nil)
		}
	})
}

func loginRefused(err error) bool { return Says(err, "NOAUTH") || Says(err, "WRONGPASS") }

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
				_, err := redis.Values(cn.Do("SUBSCRIBE", switchChannel, promotionChannel))
				return err
			})}
		})
	}
	all.Wait()
	return trials
}
