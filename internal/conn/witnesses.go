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

// A testimony is what the witnesses say of a primary.
type testimony struct {
	// replicas is how many replicas it should have, or unknown.
	replicas int
	// vouched says that it is the primary, and that no failover is under way or in sight.
	vouched bool
	// addrs are those of the replicas that it had lately, if the witnesses say.
	addrs []string
	// hasRival says that a replica has left it and still answers, so it may have been promoted.
	hasRival bool
	info     Info // what it says of itself
}

const unknown = -1

// witnessPatience is how long a witness is waited for.
const witnessPatience = 500 * time.Millisecond

func (c *Conn) askWitnesses() (testimony, error) {
	info, err := c.Info()
	if err != nil && !refused(err) {
		return testimony{}, err
	}
	// The caller's deadline does not cut this short, or a hurried caller would hear nobody.
	ctx, cancel := context.WithTimeout(c.client.life, witnessPatience)
	defer cancel()
	said, err := c.client.topology.testify(ctx, c, info)
	said.info = info
	return said, err
}

// A statement is what one sentinel or node says of a primary.
type statement struct {
	heard    bool // it answered; otherwise the rest is zero
	replaced bool // it names another primary
	trusts   bool // it has heard from the primary lately, and knows of no failover
	// listed is how many replicas it knows, and healthy how many of those it can reach. Both may be
	// unknown.
	listed, healthy int
}

// gather asks n witnesses at once. The primary is vouched for if a majority answer and all of those
// trust it. Otherwise they may be the ones who are cut off, so even the replicas that they cannot
// reach count.
func gather(addr string, n int, ask func(i int) statement) (testimony, error) {
	statements := make([]statement, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { statements[i] = ask(i) })
	}
	all.Wait()
	statements = slices.DeleteFunc(statements, func(s statement) bool { return !s.heard })

	said, listed := testimony{replicas: unknown, vouched: 2*len(statements) > n}, unknown
	for _, s := range statements {
		if s.replaced {
			return said, notPrimary(addr)
		}
		said.vouched = said.vouched && s.trusts
		said.replicas, listed = max(said.replicas, s.healthy), max(listed, s.listed)
	}
	if !said.vouched {
		said.replicas = listed
	}
	return said, nil
}

func hasAnyFlag(flags string, wanted ...string) bool {
	return slices.ContainsFunc(strings.Split(flags, ","), func(flag string) bool { return slices.Contains(wanted, flag) })
}

// Sentinel.

// unansweredFor is how long a replica may leave a ping unanswered and still count as healthy.
const unansweredFor = 2 * time.Second

func (g *sentinelGroup) testify(ctx context.Context, primary *Conn, info Info) (testimony, error) {
	wait.Sleep(ctx, time.Until(time.Unix(0, g.switchedAt.Load()).Add(leaveOldPrimaryIn)), nil)
	g.mu.Lock()
	epoch := g.epoch
	g.mu.Unlock()
	// Replicas that have not found their way back to a restarted primary may be taking over from it.
	hasRestarted := info["uptime_in_seconds"] != "" && time.Duration(info.Int("uptime_in_seconds"))*time.Second < holdFor
	return gather(primary.addr, len(g.sentinels), func(i int) (s statement) {
		err := g.sentinels[i].Try(ctx, "", func(c *Conn) (err error) {
			s, err = g.hear(c, primary.addr, epoch, hasRestarted)
			return err
		})
		s.heard = err == nil
		return s
	})
}

func (g *sentinelGroup) hear(sentinel *Conn, addr string, epoch int64, hasRestarted bool) (statement, error) {
	// The replicas come first: what the sentinel says of the primary is then at least as new.
	replicas, err := redis.Values(sentinel.Do("SENTINEL", "REPLICAS", g.client.target.master))
	s := statement{}
	if Forbidden(err) {
		s.listed, s.healthy = unknown, unknown
		g.warnOfReplicas.Do(func() {
			g.client.Warn(fmt.Sprintf("the sentinel at %s does not let this user list the replicas, so a process that starts during a failover "+
				"may confirm changes that are then lost: give the user +sentinel|replicas", sentinel.addr))
		})
	} else if err != nil {
		return s, err
	}
	named, err := g.readPrimary(sentinel)
	switch {
	case err != nil:
		return s, err
	case named.addr != addr: // or else this sentinel has not heard of the latest failover, and says nothing of use
		return statement{replaced: named.epoch >= epoch, listed: unknown, healthy: unknown}, nil
	case named.isBeingPromoted:
		return statement{trusts: true}, nil
	}
	s.trusts = !hasAnyFlag(named.state["flags"], "s_down", "o_down", "disconnected", "failover_in_progress") &&
		named.state.Int("last-ok-ping-reply") < unansweredFor.Milliseconds()
	for _, fields := range replicas {
		replica, _ := redis.StringMap(fields, nil)
		isUp := !hasAnyFlag(replica["flags"], "s_down", "disconnected") && Info(replica).Int("last-ping-sent") < unansweredFor.Milliseconds()
		// The link of a promoted replica stays "ok", since the sentinel no longer updates it.
		if isUp && (replica["master-link-status"] == "ok" || hasRestarted && replica["master-host"] != "?") {
			s.healthy++
		}
		s.listed++
	}
	return s, nil
}

// Cluster.

func (c *cluster) testify(ctx context.Context, primary *Conn, info Info) (testimony, error) {
	// Only primaries vote in a failover. A few of them stand for the rest.
	const most = 5
	voters := slices.DeleteFunc(c.knownPrimaries(), func(addr string) bool { return addr == primary.addr || addr == unknownNode })
	voters = append([]string{primary.addr}, voters[:min(len(voters), most-1)]...)

	own, err := redis.String(primary.ask("CLUSTER", "NODES"))
	if refused(err) {
		return testimony{replicas: unknown, vouched: true}, nil
	} else if err != nil {
		return testimony{}, err
	}
	nodes := parseNodes(own)
	self := slices.IndexFunc(nodes, func(n clusterNode) bool { return hasAnyFlag(n.flags, "myself") })
	if self < 0 {
		return testimony{replicas: unknown}, nil
	}
	said, err := gather(primary.addr, len(voters), func(i int) (s statement) {
		err := c.visit(ctx, voters[i], func(cn *Conn) error {
			text, err := redis.String(cn.Do("CLUSTER", "NODES"))
			clock := Read(cn.Do("TIME"))
			s = statementOn(nodes[self].id, parseNodes(text), time.Unix(clock.Int(), clock.Int()*1000))
			return cmp.Or(err, clock.Err())
		})
		s.heard = err == nil
		return s
	})
	if said.vouched { // a replica that is still copying this primary's data cannot take its place
		for _, replica := range info.replicas() {
			if replica["state"] != "online" || replica.Int("offset") == 0 {
				said.replicas = max(said.replicas-1, 0)
			}
		}
	}
	return said, err
}

// A clusterNode is a line of CLUSTER NODES.
type clusterNode struct {
	id, flags, primary string
	pinged, answered   time.Time // pinged is when the ping was sent that has no answer yet, if any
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
			isUp := f[7] == "connected" && !hasAnyFlag(f[2], "fail", "fail?")
			nodes = append(nodes, clusterNode{id: f[0], flags: f[2], primary: f[3], pinged: millis(f[4]), answered: millis(f[5]), isUp: isUp, hasSlots: len(f) > 8})
		}
	}
	return nodes
}

// statementOn returns what one node's view of the cluster says of the primary with the given id.
func statementOn(id string, view []clusterNode, now time.Time) (s statement) {
	for _, n := range view {
		isUp := n.isUp && (n.pinged.IsZero() || now.Sub(n.pinged) < unansweredFor)
		switch id {
		case n.id:
			// Nodes ping each other only every few seconds, but a primary that has been cut off for
			// holdFor has not answered for that long.
			s.trusts = n.hasSlots && (hasAnyFlag(n.flags, "myself") || isUp && now.Sub(n.answered) < holdFor)
		case n.primary:
			s.listed++
			if isUp {
				s.healthy++
			}
		}
	}
	return s
}
