package conn_test

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func ping(cn *conn.Conn) error {
	_, err := cn.Do("PING")
	return err
}

// fillPool leaves n idle connections in the pool.
func fillPool(ctx context.Context, c *conn.Client, n int) error {
	if n == 0 {
		return nil
	}
	return c.Try(ctx, "k", func(cn *conn.Conn) error {
		if err := ping(cn); err != nil {
			return err
		}
		return fillPool(ctx, c, n-1)
	})
}

// others counts the server's connections but for the one that asks.
func others(t *testing.T, s *testredis.Server) int {
	list, _ := redis.String(s.Do(t, "CLIENT", "LIST"), nil)
	return strings.Count(list, "cmd=ping")
}

func TestAShortDeadlineCostsOneConnection(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	c := open(t, s.URL(), patience)
	if err := fillPool(t.Context(), c, 20); err != nil {
		t.Fatal(err)
	}
	hurried := func() {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		if err := c.Do(ctx, "k", ping); err == nil {
			t.Fatal("a frozen server answered")
		}
	}
	s.Freeze()
	hurried()
	s.Thaw()
	if n := others(t, s); n < 19 || c.Failures() != 0 {
		t.Errorf("%d connections are left after %d failures, want 19 and 0", n, c.Failures())
	}

	s.Freeze()
	testredis.Eventually(t, "lasting silence counts as a failure", func() bool { hurried(); return c.Failures() > 0 })
	s.Thaw()
}

// startBoth starts a server, and returns its plain and its TLS URL.
func startBoth(t *testing.T, args ...string) (*testredis.Server, []string) {
	certs, port := testredis.Certs(t), strconv.Itoa(testredis.FreePort(t))
	s := testredis.Start(t, append(args, "--tls-port", port, "--tls-auth-clients", "no", "--tls-cert-file", certs.Cert, "--tls-key-file", certs.Key)...)
	return s, []string{s.URL(), "rediss://127.0.0.1:" + port + "?ca=" + certs.CA}
}

func TestConnectionsClosedWhileIdleAreReplaced(t *testing.T) {
	t.Parallel()
	s, urls := startBoth(t, "--timeout", "1")
	var calls []func() error
	for _, url := range urls {
		first, second := open(t, url, patience), open(t, url, patience)
		d := second.Dedicated("k")
		defer d.Close()
		calls = append(calls, func() error { return first.DoIfUp(t.Context(), "k", ping) })
		if runtime.GOOS != "windows" {
			calls = append(calls, func() error { return second.Try(t.Context(), "k", ping) }, func() error { return d.Try(t.Context(), ping) })
		}
	}
	for round := range 2 {
		testredis.Eventually(t, "the server closes them", func() bool { return others(t, s) == 0 })
		for i, call := range calls {
			if err := call(); err != nil {
				t.Errorf("round %d, call %d: %v", round, i, err)
			}
		}
	}
}

func TestAFullServerIsWaitedFor(t *testing.T) {
	t.Parallel()
	for i := range 2 {
		s, urls := startBoth(t)
		holder, c := open(t, s.URL(), patience), open(t, urls[i], patience)
		if _, err := ask(t.Context(), holder, "CONFIG", "SET", "maxclients", 1); err != nil {
			t.Fatal(err)
		}
		if err := c.Try(t.Context(), "k", ping); !conn.Unavailable(err) || !strings.Contains(err.Error(), "maxclients") {
			t.Errorf("%s: got %v, want a transient error that names maxclients", urls[i], err)
		}
		done := make(chan error, 1)
		go func() { done <- c.DoIfUp(t.Context(), "k", ping) }()
		testredis.Eventually(t, "several attempts", func() bool {
			info, _ := ask(t.Context(), holder, "INFO", "stats")
			_, rest, _ := strings.Cut(info, "rejected_connections:")
			var rejected int
			_, _ = fmt.Sscan(rest, &rejected)
			return rejected > 4 || len(done) > 0
		})
		holder.Close()
		if err := <-done; err != nil {
			t.Errorf("%s: %v", urls[i], err)
		}
	}
}
