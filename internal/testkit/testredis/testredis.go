// Package testredis is where tests get a Redis server.
//
// The tests of a package share one server, started at first use, and keep
// apart by [Namespace]. It is the first of these that can be had: a
// redis-server binary, a container (see [MainWithDocker]), the embedded server.
// Each that is passed over is reported on stderr. A test that disturbs its
// server takes a private one from [Start].
//
//	DUEQ_TEST_REDIS      local, docker or embedded: forces the choice;
//	                     sentinel or cluster: starts such a group instead
//	DUEQ_TEST_REDIS_BIN  the binary to run instead of the redis-server on PATH
//	DUEQ_TEST_ALL=1      a test that lacks something fails instead of skipping
package testredis

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"go.uber.org/goleak"

	"github.com/dueq-go/dueq/internal/conn"
)

// patience is how long a test waits for something that should take moments.
const patience = 30 * time.Second

const installRedis = "redis-server 6.2 or later (apt install redis-server, brew install redis)"

var namespaces atomic.Int64

// Main is the body of a TestMain. It runs the tests, stops the shared server,
// fails the run if goroutines are left, and exits.
func Main(m *testing.M) {
	code := m.Run()
	err := stopShared()
	if err == nil && code == 0 {
		err = goleak.Find()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testredis:", err)
		code = 1
	}
	os.Exit(code)
}

// A Starter starts a server.
type Starter func() (url string, stop func() error, err error)

// MainWithDocker is [Main] for the integration tests, which can also run their
// server in a container. Other tests cannot: whatever they import ends up in the
// go.sum of every application.
func MainWithDocker(m *testing.M, startContainer Starter) {
	shared.startContainer = startContainer
	Main(m)
}

// URL returns the address of the shared server.
func URL(t testing.TB) string {
	t.Helper()
	return sharedServer(t).url
}

// Namespace returns a key prefix that no other test uses.
func Namespace(t testing.TB) string {
	t.Helper()
	return fmt.Sprintf("test-%d-%04d", os.Getpid(), namespaces.Add(1))
}

// Embedded reports whether the shared server is the embedded one.
func Embedded(t testing.TB) bool {
	t.Helper()
	return sharedServer(t).embedded
}

// NeedReal ends the test through [Missing] if the shared server is the embedded one.
func NeedReal(t testing.TB) {
	t.Helper()
	if Embedded(t) {
		Missing(t, installRedis)
	}
}

// Missing skips the test, saying what to install. With DUEQ_TEST_ALL=1 it fails it.
func Missing(t testing.TB, whatToInstall string) {
	t.Helper()
	if os.Getenv("DUEQ_TEST_ALL") == "1" {
		t.Fatalf("DUEQ_TEST_ALL=1 and this test needs %s", whatToInstall)
	}
	t.Skipf("this test needs %s", whatToInstall)
}

// Eventually polls cond until it holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain: %s", patience, what)
		}
		time.Sleep(pause)
	}
}

// Keys returns the namespace's keys on the shared server, whole and sorted. It leaves out the
// replies to calls and the movers' note of the replicas, which are kept for some seconds.
func Keys(t testing.TB, namespace string) []string {
	t.Helper()
	var keys []string
	err := sharedServer(t).client.EachPrimary(context.Background(), func(_ string, c *conn.Conn) error {
		c.Allow(patience)
		some, err := redis.Strings(c.Do("KEYS", namespace+":*"))
		keys = append(keys, some...)
		return err
	})
	if err != nil {
		t.Fatalf("list the keys of %s: %v", namespace, err)
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return strings.Contains(key, "}:call:") || key == namespace+":replicas" })
	slices.Sort(keys)
	return keys
}

// Do runs one command on the shared server and returns redigo's raw reply. An
// error fails the test. The key only says which key the command is about, and
// so which node it is for: args must name it again.
func Do(t testing.TB, key, cmd string, args ...any) any {
	t.Helper()
	var reply any
	err := sharedServer(t).client.Try(context.Background(), key, func(c *conn.Conn) (err error) {
		c.Allow(patience)
		reply, err = c.Do(cmd, args...)
		return err
	})
	if err != nil {
		t.Fatalf("%s on %s: %v", cmd, key, err)
	}
	return reply
}

// do dials for each command, so that it works across kills and restarts.
func do(url, password, cmd string, args ...any) (any, error) {
	c, err := redis.DialURL(url, redis.DialPassword(password),
		redis.DialConnectTimeout(patience), redis.DialReadTimeout(patience), redis.DialWriteTimeout(patience))
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Do(cmd, args...)
}
