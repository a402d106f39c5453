package redisproc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Master is the name under which a Sentinel group knows its primary.
const Master = "main"

// StartSentinels starts a primary, a replica and three sentinels, and waits
// until they could fail over. The primary and the replica get args.
func StartSentinels(binary string, s Security, args ...string) (*Group, error) {
	return StartSentinelsOf(3, 1, binary, s, args...)
}

// StartSentinelsOf is StartSentinels with other numbers. Without a sentinel, the group's URL is its
// primary's.
func StartSentinelsOf(sentinels, replicas int, binary string, s Security, args ...string) (*Group, error) {
	return startGroup(binary, s, args, func(g *Group) error { return g.formSentinels(sentinels, replicas) })
}

func (g *Group) sentinelPassword() string {
	if g.security.Password == "" {
		return ""
	}
	return "sentinel " + g.security.Password
}

func (g *Group) formSentinels(sentinels, replicas int) error {
	if err := g.addNodes(1 + replicas); err != nil {
		return err
	}
	primary := g.Nodes[0]
	for _, replica := range g.Nodes[1:] {
		if _, err := replica.Do("REPLICAOF", "127.0.0.1", primary.Port); err != nil {
			return err
		}
	}
	if err := await("replication", g.Nodes[1:], (*Node).InSync); err != nil {
		return err
	}
	for i := range sentinels {
		if err := g.add(&g.Sentinels, g.sentinelPassword(), "--sentinel"); err != nil {
			return err
		}
		settings := []any{"SET", Master, "down-after-milliseconds", 3000, "failover-timeout", 5000}
		if g.security.Password != "" {
			settings = append(settings, "auth-pass", g.security.Password)
		}
		_, monitorErr := g.Sentinels[i].Do("SENTINEL", "MONITOR", Master, "127.0.0.1", primary.Port, sentinels/2+1)
		_, setErr := g.Sentinels[i].Do("SENTINEL", settings...)
		if err := errors.Join(monitorErr, setErr); err != nil {
			return err
		}
	}
	return await("the sentinels to know everybody", g.Nodes[:1], g.IsSettled)
}

// IsSettled reports whether the primary has all its replicas, and the group knows that and could
// fail over.
func (g *Group) IsSettled(primary *Node) bool {
	count := func(n *Node, text, command string, args ...any) int {
		reply, _ := n.Do(command, args...)
		return strings.Count(fmt.Sprintf("%s", reply), text)
	}
	if g.isCluster {
		return primary.Says("state=online", "INFO", "replication") && !slices.ContainsFunc(g.Nodes, func(n *Node) bool {
			return !n.Says("cluster_state:ok", "CLUSTER", "INFO") || n.Says("fail", "CLUSTER", "NODES") || count(n, "slave ", "CLUSTER", "NODES") != shards
		})
	}
	replicas := len(g.Nodes) - 1
	return count(primary, "state=online", "INFO", "replication") == replicas && !slices.ContainsFunc(g.Sentinels, func(s *Node) bool {
		return !s.Says(fmt.Sprintf("OK %d usable", len(g.Sentinels)), "SENTINEL", "CKQUORUM", Master) ||
			!s.Says(fmt.Sprintf(" port %d ", primary.Port), "SENTINEL", "MASTER", Master) || !s.Says(" flags master link", "SENTINEL", "MASTER", Master) ||
			count(s, "master-link-status ok", "SENTINEL", "REPLICAS", Master) != replicas
	})
}
