package conn_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestMain(m *testing.M) { testredis.Main(m) }

const patience = 30 * time.Second

func open(t *testing.T, url string, timeout time.Duration) *conn.Client {
	t.Helper()
	target, err := conn.Parse(url, nil)
	if err != nil {
		t.Fatal(err)
	}
	c := conn.New(target, timeout)
	t.Cleanup(c.Close)
	return c
}

func ask(ctx context.Context, c *conn.Client, command string, args ...any) (reply string, err error) {
	err = c.Do(ctx, "k", func(cn *conn.Conn) error {
		reply, err = redis.String(cn.Do(command, args...))
		return err
	})
	return reply, err
}

func TestWaysToConnect(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "dueq") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket, certs, port := filepath.Join(dir, "r.sock"), testredis.Certs(t), strconv.Itoa(testredis.FreePort(t))
	s := testredis.Start(t, "--requirepass", "hunter2", "--unixsocket", socket, "--tls-port", port, "--tls-auth-clients", "optional",
		"--tls-cert-file", certs.Cert, "--tls-key-file", certs.Key, "--tls-ca-cert-file", certs.CA)
	s.Do(t, "ACL", "SETUSER", "ann", "on", ">hunter2/@%", "~*", "+@all")
	s.Do(t, "ACL", "SETUSER", "bob", "on", "nopass", "~*", "+@all")
	s.Do(t, "ACL", "SETUSER", "cat", "on", ">hunter2", "+ping")
	plain, secure := s.Addr(), "rediss://:hunter2@127.0.0.1:"+port

	for url, want := range map[string]string{
		"redis://:hunter2@" + plain:                                              "user=default",
		"redis://:hunter2@" + plain + "/3":                                       "db=3",
		"redis://ann:hunter2%2F%40%25@" + plain:                                  "user=ann",
		"redis://bob:@" + plain:                                                  "user=bob",
		"unix://:hunter2@" + socket + "?db=2":                                    "db=2",
		secure + "?ca=" + certs.CA:                                               ":" + port,
		secure + "?ca=" + certs.CA + "&cert=" + certs.Cert + "&key=" + certs.Key: ":" + port,
	} {
		if got, err := ask(t.Context(), open(t, url, patience), "CLIENT", "INFO"); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, %v; want %q", url, got, err, want)
		}
	}
	for url, want := range map[string]string{
		plain:                               "put the password in the URL",
		"redis://:hunter2x@" + plain:        "check the user and password",
		"redis://cat:hunter2@" + plain:      "give the Redis user access",
		"redis://:hunter2@" + plain + "/99": "lower database number",
		secure:                              "?ca=FILE",
		"redis://:hunter2@" + testredis.Start(t).Addr():                                      "take the password out",
		"redis://:hunter2@" + testredis.Start(t, "--rename-command", "AUTH", "LOGIN").Addr(): "does not take a password",
	} {
		_, err := ask(t.Context(), open(t, url, patience), "GET", "k")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || conn.Unavailable(err) || conn.InDoubt(err) {
			t.Errorf("%s: got %v; want a final %q and no password", url, err, want)
		}
	}
}

func TestBareAddressAndClose(t *testing.T) {
	t.Parallel()
	c := open(t, strings.TrimPrefix(testredis.URL(t), "redis://"), patience)
	if got, err := ask(t.Context(), c, "PING"); got != "PONG" {
		t.Fatalf("PING = %q, %v", got, err)
	}
	c.Close()
	if _, err := ask(t.Context(), c, "PING"); !errors.Is(err, conn.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestUnreachableServer(t *testing.T) {
	t.Parallel()
	addr := fmt.Sprint("127.0.0.1:", testredis.FreePort(t))
	_, err := ask(t.Context(), open(t, "redis://:hunter2@"+addr, 200*time.Millisecond), "PING")
	if !conn.Unavailable(err) || conn.InDoubt(err) || !errors.Is(err, context.DeadlineExceeded) ||
		!strings.Contains(err.Error(), addr) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestCallsOutlastARestart(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	c := open(t, s.URL(), patience)
	script := conn.NewScript("return KEYS[1]")
	for restarts := range 2 {
		if err := c.Do(t.Context(), "k", func(cn *conn.Conn) error { _, err := cn.Eval(script, "k"); return err }); err != nil {
			t.Fatal(err)
		}
		if failed := c.Failures() > 0; failed != (restarts > 0) {
			t.Errorf("%d failures after %d restarts", c.Failures(), restarts)
		}
		s.Restart()
	}
}

// More callers than connections run out of time while the pool is dropped under them.
func TestACrowdGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	c := open(t, s.URL(), 50*time.Millisecond)
	s.Freeze()
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			if _, err := ask(t.Context(), c, "PING"); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		})
	}
	callers.Wait()
	s.Thaw()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if _, err := ask(ctx, c, "PING"); err != nil {
		t.Errorf("after the thaw: %v", err)
	}
}

func TestSubscriptionOutlastsARestart(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	c, heard := open(t, s.URL(), patience), make(chan string, 100)
	var listener sync.WaitGroup
	t.Cleanup(listener.Wait)
	listener.Go(func() { c.Subscribe(t.Context(), "news", func(m string) { heard <- m }) })
	expect := func(want string) {
		t.Helper()
		testredis.Eventually(t, "a message", func() bool { return len(heard) > 0 })
		if got := <-heard; got != want {
			t.Fatalf("heard %q, want %q", got, want)
		}
	}
	expect("")
	s.Restart()
	expect("")
	s.Do(t, "PUBLISH", "news", "hello")
	expect("hello")
}
