package conn_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func openWith(t *testing.T, url string, read conn.Credentials) *conn.Client {
	t.Helper()
	target, err := conn.Parse(url, nil)
	if err == nil {
		target, err = target.WithCredentials(read)
	}
	if err != nil {
		t.Fatal(err)
	}
	c := conn.New(target, patience)
	c.RereadEvery(10 * time.Millisecond)
	t.Cleanup(c.Close)
	return c
}

func TestPasswordFileIsReadAtEachDial(t *testing.T) {
	t.Parallel()
	s, file := testredis.Start(t), filepath.Join(t.TempDir(), "password")
	rotate := func(password string) {
		s.Do(t, "ACL", "SETUSER", "ann", "reset", "on", ">"+password, "+@all")
		s.Do(t, "CLIENT", "KILL", "USER", "ann")
		if err := os.WriteFile(file, []byte(password+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rotate("first")
	c := open(t, "redis://ann:@"+s.Addr()+"?password_file="+file, patience)
	for _, next := range []string{"sec ond", "third"} {
		if got, err := ask(t.Context(), c, "ACL", "WHOAMI"); got != "ann" {
			t.Fatalf("before %q: got %q, %v; want ann", next, got, err)
		}
		rotate(next)
	}

	for url, want := range map[string]string{
		"redis://h?password_file=/hunter2":                     "read the password file",
		"redis://h?password_file=" + os.DevNull:                "empty",
		"redis://hunter2@h?password_file=" + file:              "user:@host",
		"redis+sentinel://h/m?sentinel_password_file=/hunter2": "for the sentinels",
	} {
		if _, err := conn.Parse(url, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", url, err, want)
		}
	}
}

// Each login is another user's, so that the server shows which one a connection has.
func TestOpenConnectionsTakeANewLogin(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	for _, user := range []string{"old", "new"} {
		s.Do(t, "ACL", "SETUSER", user, "on", ">secret", "~*", "allchannels", "+@all")
	}
	var user atomic.Value
	user.Store("old")
	c := openWith(t, s.URL(), func(context.Context) (string, string, error) { return user.Load().(string), "secret", nil })
	clients := func() string { list, _ := redis.String(s.Do(t, "CLIENT", "LIST"), nil); return list }

	var listener sync.WaitGroup
	t.Cleanup(listener.Wait)
	listener.Go(func() { c.Subscribe(t.Context(), "news", func(string) {}) })
	testredis.Eventually(t, "the subscription", func() bool { return strings.Contains(clients(), " sub=1") })
	d := c.Dedicated("k")
	defer d.Close()
	dedicated := func(call func(*conn.Conn) (any, error)) (reply string) {
		t.Helper()
		if err := d.Try(t.Context(), func(cn *conn.Conn) (err error) { reply, err = redis.String(call(cn)); return err }); err != nil {
			t.Fatal(err)
		}
		return reply
	}
	dedicated(func(cn *conn.Conn) (any, error) { cn.Behind("BRPOPLPUSH", "from", "to", 0); return cn.Do("PING") })
	if got, err := ask(t.Context(), c, "ACL", "WHOAMI"); got != "old" {
		t.Fatalf("got %q, %v; want old", got, err)
	}

	user.Store("new")
	testredis.Eventually(t, "the pooled connection is renewed", func() bool {
		got, _ := ask(t.Context(), c, "ACL", "WHOAMI")
		return got == "new"
	})
	s.Do(t, "LPUSH", "from", "ticket")
	if got := dedicated((*conn.Conn).Receive); got != "ticket" {
		t.Errorf("the outstanding reply is %q, want ticket", got)
	}
	if got := dedicated(func(cn *conn.Conn) (any, error) { return cn.Do("ACL", "WHOAMI") }); got != "new" {
		t.Errorf("the dedicated connection is of %q, want new", got)
	}
	testredis.Eventually(t, "the subscription is renewed", func() bool {
		list := clients()
		return strings.Contains(list, " sub=1") && !strings.Contains(list, "user=old")
	})
	if c.Failures() != 0 {
		t.Errorf("renewal counted as %d failures", c.Failures())
	}
}

func TestOpenConnectionsOutlastABadIssuer(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t, "--requirepass", "secret")
	var reads atomic.Int64
	c := openWith(t, s.URL(), func(context.Context) (string, string, error) {
		switch n := reads.Add(1); {
		case n > 20:
			return "", "", errors.New("the issuer is down")
		case n > 10:
			return "", "wrong", nil
		default:
			return "", "secret", nil
		}
	})
	testredis.Eventually(t, "the issuer has failed in both ways", func() bool {
		if _, err := ask(t.Context(), c, "PING"); err != nil {
			t.Fatal(err)
		}
		return reads.Load() > 25
	})
	err := c.Dedicated("k").Try(t.Context(), func(*conn.Conn) error { return nil })
	if !conn.Unavailable(err) || !strings.Contains(err.Error(), "the issuer is down") || c.Failures() != 0 {
		t.Errorf("a new connection: got %v and %d failures, want the issuer's error and none", err, c.Failures())
	}
}
