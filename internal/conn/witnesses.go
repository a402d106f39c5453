package conn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/wait"
)

// A primary cannot tell a replica that has died from one that is taking its place. So a client asks
// witnesses: the sentinels, the cluster's other nodes or, behind a single address, the movers.

// A witnessReport is what the witnesses together say of a primary.
type witnessReport struct {
	// replicas is how many replicas the primary should have, or unknown.
	replicas int
	// vouched is set if the server is still the primary, and no failover is under way or in sight.
	vouched bool
	// addrs are the addresses of the primary's recent replicas, if the witnesses give them.
	addrs []string
	// hasRival is set if a replica has left the primary and still answers: it may have been promoted.
	hasRival bool
	info     Info // the primary's own answer to INFO
}

const unknown = -1

// witnessTimeout is how long a witness is waited for.
const witnessTimeout = 500 * time.Millisecond

func (c *Conn) askWitnesses() (witnessReport, error) {
	info, err := c.Info()
	if err != nil && !refused(err) {
		return witnessReport{}, err
	}
	// The caller's deadline does not cut this short, or a hurried caller would get no answers.
	ctx, cancel := context.WithTimeout(c.client.backgroundCtx, witnessTimeout)
	defer cancel()
	report, err := c.client.topology.askWitnesses(ctx, c, info)
	report.info = info
	return report, err
}

// An opinion is what one sentinel or node says of a primary.
type opinion struct {
	replaced bool // the witness names another primary
	trusts   bool // the witness has heard from the primary lately, and knows of no failover
	// listed is how many replicas the witness knows, and healthy is how many of them it can reach.
	// Both may be unknown.
	listed, healthy int
}

// askAll asks n witnesses at once about the primary at addr. The primary is vouched for if a
// majority answer, and all who answer trust it. Otherwise the witnesses themselves may be cut off,
// so even the replicas that they cannot reach count.
func askAll(addr string, n int, ask func(i int) (opinion, error)) (witnessReport, error) {
	opinions := make([]*opinion, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if o, err := ask(i); err == nil {
				opinions[i] = &o
			}
		})
	}
	all.Wait()
	opinions = slices.DeleteFunc(opinions, func(o *opinion) bool { return o == nil })

	report, listed := witnessReport{replicas: unknown, vouched: 2*len(opinions) > n}, unknown
	for _, o := range opinions {
		if o.replaced {
			return report, notPrimary(addr)
		}
		report.vouched = report.vouched && o.trusts
		report.replicas, listed = max(report.replicas, o.healthy), max(listed, o.listed)
	}
	if !report.vouched {
		report.replicas = listed
	}
	return report, nil
}

func hasAnyFlag(flags string, wanted ...string) bool {
	return slices.ContainsFunc(strings.Split(flags, ","), func(flag string) bool { return slices.Contains(wanted, flag) })
}

// Sentinel.

// unansweredFor is how long a replica may leave a ping unanswered and still count as healthy.
const unansweredFor = 2 * time.Second

func (g *sentinelGroup) askWitnesses(ctx context.Context, primary *Conn, info Info) (witnessReport, error) {
	wait.Sleep(ctx, time.Until(time.Unix(0, g.switchedAt.Load()).Add(leaveOldPrimaryIn)), nil)
	g.mu.Lock()
	epoch := g.epoch
	g.mu.Unlock()
	// Replicas that have not reconnected to a restarted primary may be taking over from it.
	hasRestarted := info["uptime_in_seconds"] != "" && time.Duration(info.Int("uptime_in_seconds"))*time.Second < failoverKnownIn
	return askAll(primary.addr, len(g.sentinels), func(i int) (o opinion, err error) {
		err = g.sentinels[i].Try(ctx, "", func(c *Conn) (err error) {
			o, err = g.readOpinion(c, primary.addr, epoch, hasRestarted)
			return err
		})
		return o, err
	})
}

// readOpinion asks one sentinel about the primary at addr. epoch is the latest that the client knows.
func (g *sentinelGroup) readOpinion(sentinel *Conn, addr string, epoch int64, hasRestarted bool) (opinion, error) {
	// The replicas come first: what the sentinel says of the primary is then at least as new.
	replicas, err := redis.Values(sentinel.Do("SENTINEL", "REPLICAS", g.client.target.master))
	o := opinion{}
	if Forbidden(err) {
		o.listed, o.healthy = unknown, unknown
		g.warnOfReplicas.Do(func() {
			g.client.Warn(fmt.Sprintf("the sentinel at %s does not let this user list the replicas, so a process that starts during a failover "+
				"may confirm changes that are then lost: give the user +sentinel|replicas", sentinel.addr))
		})
	} else if err != nil {
		return o, err
	}
	named, err := g.readPrimary(sentinel)
	switch {
	case err != nil:
		return o, err
	case named.addr != addr:
		// A sentinel with an older epoch has missed the latest failover, and says nothing of use.
		return opinion{replaced: named.epoch >= epoch, listed: unknown, healthy: unknown}, nil
	case named.isBeingPromoted:
		return opinion{trusts: true}, nil
	}
	o.trusts = !hasAnyFlag(named.state["flags"], "s_down", "o_down", "disconnected", "failover_in_progress") &&
		named.state.Int("last-ok-ping-reply") < unansweredFor.Milliseconds()
	for _, fields := range replicas {
		replica, _ := redis.StringMap(fields, nil)
		isUp := !hasAnyFlag(replica["flags"], "s_down", "disconnected") && Info(replica).Int("last-ping-sent") < unansweredFor.Milliseconds()
		// The link of a promoted replica stays "ok", since the sentinel no longer updates it.
		if isUp && (replica["master-link-status"] == "ok" || hasRestarted && replica["master-host"] != "?") {
			o.healthy++
		}
		o.listed++
	}
	return o, nil
}

// Cluster.

func (c *cluster) askWitnesses(ctx context.Context, primary *Conn, info Info) (witnessReport, error) {
	// Only primaries vote in a failover. A few of them stand for the rest.
	const most = 5
	voters := slices.DeleteFunc(c.knownPrimaries(), func(addr string) bool { return addr == primary.addr || addr == unknownNode })
	voters = append([]string{primary.addr}, voters[:min(len(voters), most-1)]...)

	own, err := redis.String(primary.query("CLUSTER", "NODES"))
	if refused(err) {
		return witnessReport{replicas: unknown, vouched: true}, nil
	} else if err != nil {
		return witnessReport{}, err
	}
	nodes := parseNodes(own)
	self := slices.IndexFunc(nodes, func(n clusterNode) bool { return hasAnyFlag(n.flags, "myself") })
	if self < 0 {
		return witnessReport{replicas: unknown}, nil
	}
	report, err := askAll(primary.addr, len(voters), func(i int) (o opinion, err error) {
		err = c.tryUnpooled(ctx, voters[i], func(cn *Conn) error {
			text, err := redis.String(cn.Do("CLUSTER", "NODES"))
			clock := Read(cn.Do("TIME"))
			o = opinionOf(nodes[self].id, parseNodes(text), time.Unix(clock.Int(), clock.Int()*1000))
			return cmp.Or(err, clock.Err())
		})
		return o, err
	})
	if report.vouched { // a replica that is still copying this primary's data cannot take its place
		for _, replica := range info.replicas() {
			if replica["state"] != "online" || replica.Int("offset") == 0 {
				report.replicas = max(report.replicas-1, 0)
			}
		}
	}
	return report, err
}

// A clusterNode is a line of CLUSTER NODES.
type clusterNode struct {
	id, flags, primary string
	pinged, answered   time.Time // pinged is zero unless a ping is still unanswered
	isUp, hasSlots     bool
}

func parseNodes(text string) (nodes []clusterNode) {
	millis := func(field string) (t time.Time) {
		if ms, _ := strconv.ParseInt(field, 10, 64); ms > 0 {
			t = time.UnixMilli(ms)
		}
		return t
	}
	for line := range strings.Lines(text) {
		if f := strings.Fields(line); len(f) >= 8 {
			nodes = append(nodes, clusterNode{
				id: f[0], flags: f[2], primary: f[3], pinged: millis(f[4]), answered: millis(f[5]),
				isUp: f[7] == "connected" && !hasAnyFlag(f[2], "fail", "fail?"), hasSlots: len(f) > 8,
			})
		}
	}
	return nodes
}

// opinionOf returns what one node's view of the cluster says of the primary with the given id.
func opinionOf(id string, view []clusterNode, now time.Time) (o opinion) {
	for _, n := range view {
		isUp := n.isUp && (n.pinged.IsZero() || now.Sub(n.pinged) < unansweredFor)
		switch id {
		case n.id:
			// Nodes ping each other only every few seconds, but a primary that has been cut off for
			// failoverKnownIn has not answered for that long.
			o.trusts = n.hasSlots && (hasAnyFlag(n.flags, "myself") || isUp && now.Sub(n.answered) < failoverKnownIn)
		case n.primary:
			o.listed++
			if isUp {
				o.healthy++
			}
		}
	}
	return o
}
