package topology

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/redisproc"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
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
