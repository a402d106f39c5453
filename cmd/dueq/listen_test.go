package main

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
)

// monitoredAt starts a command with --listen, and returns the address that it logs.
func (s *shell) monitoredAt(args ...string) (*process, string) {
	s.t.Helper()
	p := s.start(append(args, "--listen", "127.0.0.1:0")...)
	p.stderr.await(s.t, "listening")
	return p, regexp.MustCompile(`url="http://([^"]+)"`).FindStringSubmatch(p.stderr.String())[1]
}

func (s *shell) awaitMetric(addr, sample string) {
	s.t.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	testredis.Eventually(s.t, "the metrics have "+sample, func() bool {
		reply, err := client.Get("http://" + addr + "/metrics")
		if err != nil {
			s.t.Fatal(err)
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		return err == nil && strings.Contains(string(body), "\n"+sample+"\n")
	})
}

func TestListen(t *testing.T) {
	t.Parallel()
	check := func(s *shell, args ...string) {
		p, addr := s.monitoredAt(args...)
		s.awaitMetric(addr, "dueq_locks_held 1")
		s.expect(exitFailed, "already in use", append(args, "--listen", addr)...)
		p.stop()
		if p.wait() != exitDone {
			s.t.Errorf("it failed: %s", &p.stderr)
		}
	}
	t.Run("mover", func(t *testing.T) { check(newShell(t), "mover") })
	t.Run("worker", func(t *testing.T) { check(newShell(t), "worker", "--with-mover", "--exec", "exit 0") })
	t.Run("relay zset", func(t *testing.T) { check(newShell(t), "relay", "zset", testredis.Namespace(t)) })
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		t.Run("relay sql", func(t *testing.T) { check(newShell(t), "relay", "sql", "--dsn", server.NewDatabase(t).URL) })
	})
}

func TestListenRefusesWhatIsNoAddress(t *testing.T) {
	s := newShell(t)
	for _, addr := range []string{"9100", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1", "http://127.0.0.1:9100", "hunter2@127.0.0.1:9100"} {
		noPassword(t, s.expect(exitUsage, "give host:port", "mover", "--listen", addr))
	}
}
