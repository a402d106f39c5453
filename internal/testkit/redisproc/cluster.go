package redisproc

import (
	"errors"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	migrateTimeout = time.Minute
	shards         = 3
	slots          = 16384
)

// StartCluster starts three primaries, which are the first of its Nodes, and a
// replica of each, and waits until the cluster is whole. Every node gets args.
func StartCluster(binary string, s Security, args ...string) (*Group, error) {
	return startGroup(binary, s, args, func(g *Group) error { return g.formCluster(2 * shards) })
}

// StartPrimaries is StartCluster without the replicas.
func StartPrimaries(binary string, args ...string) (*Group, error) {
	return startGroup(binary, Security{}, args, func(g *Group) error { return g.formCluster(shards) })
}

var clusterArgs = []string{"--cluster-enabled", "yes", "--cluster-node-timeout", "3000", "--cluster-allow-replica-migration", "no"}

// AddPrimary adds a node without slots to a cluster.
func (g *Group) AddPrimary() (*Node, error) {
	if err := g.addNodes(1, clusterArgs...); err != nil {
		return nil, err
	}
	added := g.Nodes[len(g.Nodes)-1]
	_, err := added.Do("CLUSTER", "MEET", "127.0.0.1", g.Nodes[0].Port)
	return added, errors.Join(err, await("the new node", g.Nodes, func(n *Node) bool {
		return n.Says(added.ID(), "CLUSTER", "NODES") && n.Says("cluster_state:ok", "CLUSTER", "INFO")
	}))
}

// ID returns the node's name in its cluster.
func (n *Node) ID() string {
	id, _ := redis.String(n.Do("CLUSTER", "MYID"))
	return id
}

func (g *Group) formCluster(nodes int) error {
	g.isCluster = true
	err := g.addNodes(nodes, clusterArgs...)
	if err != nil {
		return err
	}
	do := func(n *Node, args ...any) {
		_, failure := n.Do("CLUSTER", args...)
		err = errors.Join(err, failure)
	}
	for i, n := range g.Nodes {
		do(n, "SET-CONFIG-EPOCH", i+1)
	}
	for i, n := range g.Nodes[:shards] {
		args := []any{"ADDSLOTS"}
		for slot := i * slots / shards; slot < (i+1)*slots/shards; slot++ {
			args = append(args, slot)
		}
		do(n, args...)
	}
	for i, n := range g.Nodes {
		for _, other := range g.Nodes[:i] {
			do(n, "MEET", "127.0.0.1", other.Port)
		}
	}
	if err != nil {
		return err
	}
	for i, replica := range g.Nodes[shards:] {
		follows := func(n *Node) bool { return n.Says("OK", "CLUSTER", "REPLICATE", g.Nodes[i].ID()) }
		if err := await("its primary", []*Node{replica}, follows); err != nil {
			return err
		}
	}
	return errors.Join(
		await("replication", g.Nodes[shards:], (*Node).InSync),
		await("a whole cluster", g.Nodes, func(n *Node) bool {
			for _, primary := range g.Nodes[:shards] {
				if nodes > shards && !n.Says("slave "+primary.ID(), "CLUSTER", "NODES") {
					return false
				}
			}
			return n.Says("cluster_state:ok", "CLUSTER", "INFO")
		}))
}

// Migrate moves a key's slot to another primary, some keys at a time and with a pause
// after each, so that calls meet the halfway states. It returns how many keys it moved.
func (g *Group) Migrate(key string, from, to *Node, atOnce int) (moved int, err error) {
	do := func(n *Node, command string, args ...any) any {
		reply, failure := n.Do(command, args...)
		err = errors.Join(err, failure)
		return reply
	}
	slot, primaries := do(from, "CLUSTER", "KEYSLOT", key), g.Primaries()
	do(to, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.ID())
	do(from, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.ID())
	for ; err == nil; time.Sleep(50 * time.Millisecond) {
		keys, _ := redis.Strings(do(from, "CLUSTER", "GETKEYSINSLOT", slot, atOnce), nil)
		if len(keys) == 0 {
			break
		}
		args := redis.Args{"127.0.0.1", to.Port, "", 0, migrateTimeout.Milliseconds()}
		if to.password != "" {
			args = args.Add("AUTH", to.password)
		}
		do(from, "MIGRATE", args.Add("KEYS").AddFlat(keys)...)
		moved += len(keys)
	}
	for _, n := range append([]*Node{to, from}, primaries...) {
		do(n, "CLUSTER", "SETSLOT", slot, "NODE", to.ID())
	}
	return moved, err
}
