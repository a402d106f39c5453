package topology

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/testkit/redisproc"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// The slots of these queues are on the first, second and third primary.
var spread = []string{"b", "c", "a"}

func TestClusterFailoversUnderLoad(t *testing.T) {
	t.Parallel()
	g := testredis.StartCluster(t)
	l := startLoad(t, g.URL(), jobs.Config{Replicas: 1, ReplicaTimeout: 100 * time.Millisecond}, spread...)
	for i, queue := range spread {
		if !g.Nodes[i].Says("dueq:{"+queue+"}:meta", "KEYS", "*") {
			t.Errorf("the queue %s is not on primary %d", queue, i)
		}
	}

	// A planned one, during blocking pops.
	testredis.Eventually(t, "a failover starts", func() bool { return g.Nodes[3].Says("OK", "CLUSTER", "FAILOVER") })
	testredis.Eventually(t, "the replica is promoted", func() bool { return isPrimary(g.Nodes[3]) })
	l.awaitProgress()

	g.Nodes[2].Kill()
	testredis.Eventually(t, "the replica is promoted", func() bool { return isPrimary(g.Nodes[5]) })
	l.finish()
}

func TestSlotMigrationUnderLoad(t *testing.T) {
	t.Parallel()
	g := testredis.StartCluster(t)
	l := startLoad(t, g.URL(), jobs.Config{}, spread...)
	for _, move := range [][2]int{{0, 1}, {1, 2}, {2, 0}} {
		migrate(t, g, "dueq:{b}:meta", g.Nodes[move[0]], g.Nodes[move[1]])
		l.awaitProgress()
	}
	if repeats := l.finish(); repeats > 0 {
		t.Errorf("%d jobs ran more than once", repeats)
	}
}

// migrate moves a key's slot slowly, a key at a time, so that calls meet every halfway state.
func migrate(t *testing.T, g *redisproc.Group, key string, from, to *redisproc.Node) {
	t.Helper()
	do := func(n *redisproc.Node, command string, args ...any) any {
		reply, err := n.Do(command, args...)
		if err != nil {
			t.Fatalf("%s %v: %v", command, args, err)
		}
		return reply
	}
	slot := do(from, "CLUSTER", "KEYSLOT", key)
	do(to, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.ID())
	do(from, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.ID())
	for moved := 0; ; moved++ {
		keys, _ := redis.Strings(do(from, "CLUSTER", "GETKEYSINSLOT", slot, 1), nil)
		if len(keys) == 0 {
			if moved < 3 {
				t.Fatalf("the slot had only %d keys", moved)
			}
			break
		}
		do(from, "MIGRATE", "127.0.0.1", to.Port, keys[0], 0, 10_000, "AUTH", testredis.GroupPassword)
		time.Sleep(50 * time.Millisecond)
	}
	for _, n := range append([]*redisproc.Node{to, from}, g.Nodes[:3]...) {
		do(n, "CLUSTER", "SETSLOT", slot, "NODE", to.ID())
	}
}

func TestTheWrongSchemeIsNamed(t *testing.T) {
	t.Parallel()
	node := testredis.Start(t, "--cluster-enabled", "yes")
	plain := testredis.Start(t)
	if err := open(t, "redis+cluster://"+plain.Addr(), jobs.Config{}).Ping(t.Context()); !strings.Contains(fmt.Sprint(err), "use redis://") {
		t.Errorf("error = %v", err)
	}
	if err := open(t, "redis+cluster://"+node.Addr(), jobs.Config{}).Ping(t.Context()); !strings.Contains(fmt.Sprint(err), "no node serves") {
		t.Errorf("error = %v", err)
	}
}
