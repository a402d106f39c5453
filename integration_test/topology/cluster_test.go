package topology

import (
	"fmt"
	"strings"
	"testing"
	"time"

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
	testredis.Eventually(t, "the replica is promoted", func() bool { return g.Nodes[3].IsPrimary() })
	l.awaitProgress()

	g.Nodes[2].Kill()
	testredis.Eventually(t, "the replica is promoted", func() bool { return g.Nodes[5].IsPrimary() })
	l.finish()
}

func TestSlotMigrationUnderLoad(t *testing.T) {
	t.Parallel()
	g := testredis.StartCluster(t)
	l := startLoad(t, g.URL(), jobs.Config{}, spread...)
	for _, move := range [][2]int{{0, 1}, {1, 2}, {2, 0}} {
		if moved, err := g.Migrate("dueq:{b}:meta", g.Nodes[move[0]], g.Nodes[move[1]], 1); err != nil || moved < 3 {
			t.Fatalf("moved %d keys, want 3 or more: %v", moved, err)
		}
		l.awaitProgress()
	}
	if repeats := l.finish(); repeats > 0 {
		t.Errorf("%d jobs ran more than once", repeats)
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
