package topology

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/testkit/redisproc"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestPlannedFailoverByTheSentinelUsersRights(t *testing.T) {
	t.Parallel()
	for name, mayListen := range map[string]bool{"documented": true, "no SUBSCRIBE": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := testredis.StartSentinels(t)
			onEach(t, g.Sentinels, "ACL", documentedUser(t, "dueq-sentinel")...)
			status := jobs.SeverityOK
			if !mayListen {
				onEach(t, g.Sentinels, "ACL", "SETUSER", "dueq-sentinel", "-subscribe")
				status = jobs.SeverityWarning
			}
			url := regexp.MustCompile(`sentinel_password=[^&]*`).ReplaceAllString(g.URL(), "sentinel_user=dueq-sentinel&sentinel_password=PASSWORD")
			log, logged := logtest.NewNullLogger()
			c, err := jobs.Open(t.Context(), url, jobs.Config{Logger: log})
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			expectAll(t, status, findings(t, c, "sentinels"))
			scheduleThroughFailover(t, g, c)
			warned := slices.ContainsFunc(logged.AllEntries(), func(e *logrus.Entry) bool { return strings.Contains(e.Message, "+subscribe") })
			if warned == mayListen {
				t.Errorf("warned = %t, want %t", warned, !mayListen)
			}
		})
	}
}

// scheduleThroughFailover checks that c leaves the old primary while that still takes writes.
func scheduleThroughFailover(t *testing.T, g *redisproc.Group, c *jobs.Client) {
	old, promoted := g.Nodes[0], g.Nodes[1]
	testredis.Eventually(t, "a failover starts", func() bool { return g.Sentinels[0].Says("OK", "SENTINEL", "FAILOVER", redisproc.Master) })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	confirmed := 0
	for moved := false; !moved; time.Sleep(10 * time.Millisecond) {
		key := fmt.Sprint(confirmed)
		if _, err := jobs.Define[int]("k").ScheduleIn(ctx, c, time.Hour, 0, jobs.Key(key)); err != nil {
			t.Fatal(err)
		}
		confirmed++
		onOld, _ := redis.Bool(old.Do("HEXISTS", records, "k\t"+key))
		if !old.IsPrimary() {
			t.Fatal("the client stayed until the old primary was demoted")
		}
		moved = !onOld
	}
	if kept, err := redis.Int(promoted.Do("HLEN", records)); kept != confirmed {
		t.Errorf("the new primary has %d of %d confirmed jobs: %v", kept, confirmed, err)
	}
}
