package topology

import (
	"crypto/x509"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/testkit/redisproc"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

// documentedUser returns the arguments of the ACL command that the manual gives for a user.
func documentedUser(t *testing.T, name string) redis.Args {
	t.Helper()
	page, err := os.ReadFile("../../docs/redis.md")
	line := regexp.MustCompile(`(?m)^    ACL (SETUSER ` + name + ` .*)$`).FindSubmatch(page)
	if line == nil {
		t.Fatalf("docs/redis.md has no ACL line for %s: %v", name, err)
	}
	return redis.Args{}.AddFlat(strings.Fields(string(line[1])))
}

func onEach(t *testing.T, nodes []*redisproc.Node, command string, args ...any) {
	t.Helper()
	for _, n := range nodes {
		if _, err := n.Do(command, args...); err != nil {
			t.Fatalf("%s %v: %v", command, args, err)
		}
	}
}

// findings returns what doctor says in the named checks.
func findings(t *testing.T, c *jobs.Client, checks ...string) []jobs.Diagnosis {
	t.Helper()
	all, err := c.Diagnose(t.Context())
	some := slices.DeleteFunc(slices.Clone(all), func(d jobs.Diagnosis) bool { return !slices.Contains(checks, d.Check) })
	if len(some) == 0 {
		t.Fatalf("no finding of %v: %+v, %v", checks, all, err)
	}
	return some
}

func expectAll(t *testing.T, status jobs.Severity, found []jobs.Diagnosis) {
	t.Helper()
	for _, d := range found {
		if d.Status != status {
			t.Errorf("got %+v, want the status %s", d, status)
		}
	}
}

func TestTheDocumentedUserIsEnough(t *testing.T) {
	t.Parallel()
	works := func(t *testing.T, url string) {
		startLoad(t, url, jobs.Config{}, "a", "b").finish()
		expectAll(t, jobs.SeverityOK, findings(t, open(t, url, jobs.Config{}), "reachability", "eviction", "permissions", "scripts", "listing"))
	}
	t.Run("server", func(t *testing.T) {
		t.Parallel()
		s := testredis.Start(t, "--acl-pubsub-default", "allchannels") // as in Redis 6.2
		s.Do(t, "ACL", documentedUser(t, "dueq")...)
		works(t, "redis://dueq:PASSWORD@"+s.Addr())
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		g := testredis.StartCluster(t)
		onEach(t, g.Nodes, "ACL", documentedUser(t, "dueq")...)
		url := regexp.MustCompile(`//[^@]*@`).ReplaceAllString(g.URL(), "//dueq:PASSWORD@")
		works(t, url)
		expectAll(t, jobs.SeverityOK, findings(t, open(t, url, jobs.Config{Replicas: 1}), "replicas"))
		onEach(t, g.Nodes, "ACL", "SETUSER", "dueq", "-cluster")
		expectError(t, url, "+cluster|slots")
	})
}

func expectError(t *testing.T, url, want string) {
	t.Helper()
	if err := open(t, url, jobs.Config{}).Ping(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestWhatAClusterAnnounces(t *testing.T) {
	t.Parallel()
	g := testredis.StartClusterWith(t, testredis.SelfSigned(t, func(c *x509.Certificate) { c.IPAddresses = nil }))
	url := strings.ReplaceAll(g.URL(), "127.0.0.1", "localhost")
	expectError(t, url, "?server_name=localhost")
	url += "&server_name=localhost"
	expectError(t, url, "<nil>")

	if g.Nodes[0].Says("redis_version:6", "INFO") {
		return // endpoint types came with Redis 7
	}
	onEach(t, g.Nodes, "CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname") // and none has one
	expectError(t, url, "cluster-announce-hostname")
}
