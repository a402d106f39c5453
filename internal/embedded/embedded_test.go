package embedded_test

import (
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestMain(m *testing.M) { testredis.Main(m) }

func start(t *testing.T) (*embedded.Server, redis.Conn) {
	t.Helper()
	s, err := embedded.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	c, err := redis.DialURL(s.URL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return s, c
}

func TestKeysExpire(t *testing.T) {
	t.Parallel()
	_, c := start(t)
	if _, err := c.Do("SET", "lock", "me", "PX", 30); err != nil {
		t.Fatal(err)
	}
	testredis.Eventually(t, "the key expires", func() bool {
		exists, err := redis.Bool(c.Do("EXISTS", "lock"))
		return err == nil && !exists
	})
}

func TestSetTimeReachesScripts(t *testing.T) {
	t.Parallel()
	s, c := start(t)
	s.SetTime(time.Unix(2_000_000_000, 5000))
	got, err := redis.Int64s(c.Do("EVAL", "return redis.call('TIME')", 0))
	if err != nil || got[0] != 2_000_000_000 || got[1] != 5 {
		t.Fatalf("TIME = %v, %v", got, err)
	}
}

func TestCloseDisconnectsClients(t *testing.T) {
	t.Parallel()
	s, c := start(t)
	if _, err := c.Do("PING"); err != nil {
		t.Fatal(err)
	}
	s.Close()
	if _, err := c.Do("PING"); err == nil {
		t.Fatal("a closed server answered")
	}
}
