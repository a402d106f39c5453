package topology

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestSentinelFailoverUnderLoad(t *testing.T) {
	t.Parallel()
	g := testredis.StartSentinels(t)
	first, second := g.Nodes[0], g.Nodes[1]
	g.Sentinels[0].Kill() // the first that the URL names
	l := startLoad(t, g.URL(), jobs.Config{}, "a", "b")

	// The old primary lives on and takes writes.
	testredis.Eventually(t, "a failover starts", func() bool { return g.Sentinels[1].Says("OK", "SENTINEL", "FAILOVER", redisproc.Master) })
	testredis.Eventually(t, "the replica is promoted", func() bool { return second.IsPrimary() })
	testredis.Eventually(t, "the clients leave the old primary while it still is one", func() bool {
		return first.IsPrimary() && !first.Says("cmd=brpoplpush", "CLIENT", "LIST") && second.Says("cmd=brpoplpush", "CLIENT", "LIST")
	})
	testredis.Eventually(t, "the old primary follows", first.InSync)
	l.finish()
}

func TestAfterALostConnectionAClientDoesNotRelyOnAnnouncements(t *testing.T) {
	t.Parallel()
	g := testredis.SentinelsOf(1, 1)(t)
	first, second, sentinel := g.Nodes[0], g.Nodes[1], g.Sentinels[0]
	deaf, err := proxy.Start(sentinel.Addr())
	testkit.Must(t, err)
	t.Cleanup(deaf.Close)
	deaf.Filter(func(piece []byte) bool { return !bytes.Contains(piece, []byte("$7\r\nmessage")) })
	var r jobs.Registry
	jobs.Define[int]("k").Handle(&r, func(context.Context, *jobs.Job[int]) error { return nil })
	c := open(t, strings.Replace(g.URL(), sentinel.Addr(), deaf.Addr(), 1), jobs.Config{})
	testkit.Background(t, func(ctx context.Context) error { return pool.Run(ctx, c, &r, pool.Config{}) })
	waitsAt := func(n *redisproc.Node) bool { return n.Says("cmd=brpoplpush", "CLIENT", "LIST") }
	testredis.Eventually(t, "the worker waits", func() bool { return waitsAt(first) })

	onEach(t, g.Nodes[:1], "CLIENT", "KILL", "TYPE", "normal")
	testredis.Eventually(t, "the worker is back", func() bool { return waitsAt(first) })
	testredis.Eventually(t, "a failover starts", func() bool { return sentinel.Says("OK", "SENTINEL", "FAILOVER", redisproc.Master) })
	testredis.Eventually(t, "the worker comes to the new primary", func() bool { return waitsAt(second) })
	if !first.IsPrimary() {
		t.Error("the worker stayed with the old primary until that was demoted")
	}
}

func TestSentinelPrimaryDiesUnderLoad(t *testing.T) {
	t.Parallel()
	g := testredis.StartSentinels(t)
	l := startLoad(t, g.URL(), jobs.Config{}, "a")
	g.Nodes[0].Kill()
	testredis.Eventually(t, "the replica is promoted", func() bool { return g.Nodes[1].IsPrimary() })
	l.finish()
}

func TestReplicasConfirmChanges(t *testing.T) {
	t.Parallel()
	g := testredis.StartSentinels(t)
	kind := jobs.Define[int]("k")
	patient := open(t, g.URL(), jobs.Config{Replicas: 1, ReplicaTimeout: time.Minute, Timeout: time.Minute})
	if _, err := kind.ScheduleIn(t.Context(), patient, time.Hour, 1, jobs.Key("1")); err != nil || !g.Nodes[1].Says("k\t1", "HKEYS", "dueq:{default}:jobs") {
		t.Fatalf("the replica lacks a confirmed job: %v", err)
	}

	if err := g.Nodes[1].Freeze(); err != nil {
		t.Fatal(err)
	}
	cfg := jobs.Config{Replicas: 1, ReplicaTimeout: 50 * time.Millisecond, Timeout: 2 * time.Second}
	check := func(what string, err error) {
		if !errors.Is(err, jobs.ErrNotReplicated) || !errors.Is(err, jobs.ErrOutcomeUnknown) {
			t.Errorf("%s: error = %v", what, err)
		}
	}
	// The second of each changes nothing, on a connection that has written nothing.
	for i := range 2 {
		_, err := kind.ScheduleIn(t.Context(), open(t, g.URL(), cfg), time.Hour, 2, jobs.Key("2"))
		check(fmt.Sprint("schedule ", i), err)
		_, err = kind.Cancel(t.Context(), open(t, g.URL(), cfg), "1")
		check(fmt.Sprint("cancel ", i), err)
		_, err = kind.RescheduleIn(t.Context(), open(t, g.URL(), cfg), "1", 0)
		check(fmt.Sprint("reschedule ", i), err)
	}
}

func TestSentinelMistakesAreNamed(t *testing.T) {
	t.Parallel()
	url := testredis.StartSentinels(t).URL()
	for want, bad := range map[string]string{
		"sentinel_password=": regexp.MustCompile(`sentinel_password=[^&]*`).ReplaceAllString(url, "sentinel_password=hunter2"),
		`"mian"`:             strings.Replace(url, "/"+redisproc.Master, "/mian", 1),
		"WRONGPASS":          regexp.MustCompile(`//[^@]*@`).ReplaceAllString(url, "//:hunter2@"),
	} {
		if err := open(t, bad, jobs.Config{}).Ping(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("error = %v, want one with %s", err, want)
		}
	}
}
