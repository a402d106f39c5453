package redisproc

import "errors"

// Master is the name under which a Sentinel group knows its primary.
const Master = "main"

// StartSentinels starts a primary, a replica and three sentinels, and waits
// until they could fail over. The primary and the replica get args.
func StartSentinels(binary string, s Security, args ...string) (*Group, error) {
	return startGroup(binary, s, args, (*Group).formSentinels)
}

func (g *Group) sentinelPassword() string {
	if g.security.Password == "" {
		return ""
	}
	return "sentinel " + g.security.Password
}

func (g *Group) formSentinels() error {
	if err := g.addNodes(2); err != nil {
		return err
	}
	primary := g.Nodes[0]
	_, err := g.Nodes[1].Do("REPLICAOF", "127.0.0.1", primary.Port)
	if err = errors.Join(err, await("replication", g.Nodes[1:], (*Node).InSync)); err != nil {
		return err
	}
	for i := range 3 {
		if err := g.add(&g.Sentinels, g.sentinelPassword(), "--sentinel"); err != nil {
			return err
		}
		settings := []any{"SET", Master, "down-after-milliseconds", 3000, "failover-timeout", 5000}
		if g.security.Password != "" {
			settings = append(settings, "auth-pass", g.security.Password)
		}
		_, monitorErr := g.Sentinels[i].Do("SENTINEL", "MONITOR", Master, "127.0.0.1", primary.Port, 2)
		_, setErr := g.Sentinels[i].Do("SENTINEL", settings...)
		if err := errors.Join(monitorErr, setErr); err != nil {
			return err
		}
	}
	return await("the other sentinels and the replica", g.Sentinels, (*Node).CouldFailOver)
}

// CouldFailOver reports whether a sentinel knows the others, and a replica to promote.
func (n *Node) CouldFailOver() bool {
	return n.Says("OK 3 usable", "SENTINEL", "CKQUORUM", Master) && n.Says("master-link-status ok", "SENTINEL", "REPLICAS", Master)
}
