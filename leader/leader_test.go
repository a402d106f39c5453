package leader_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/leader"
)

func TestMain(m *testing.M) { testredis.Main(m) }

// A test with the long lease cannot pass by waiting for a lock to run out.
const short, long = 300 * time.Millisecond, time.Hour

type runner struct {
	*leader.Candidate
	leads, announced atomic.Bool
	quit             chan struct{} // makes lead return by itself
	logged           *test.Hook
	stop             func()
}

func run(t *testing.T, url, key string, cfg leader.Config) *runner {
	t.Helper()
	r := &runner{quit: make(chan struct{})}
	cfg.Logger, r.logged = test.NewNullLogger()
	cfg.OnChange = r.announced.Store
	var err error
	if r.Candidate, err = leader.New(url, key, cfg); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		r.Run(ctx, func(ctx context.Context) error {
			r.leads.Store(true)
			defer r.leads.Store(false)
			select {
			case <-ctx.Done():
				return nil
			case <-r.quit:
				return errors.New("cannot work")
			}
		})
	})
	r.stop = func() { cancel(); running.Wait() }
	t.Cleanup(r.stop)
	return r
}

func (r *runner) leading() bool   { return r.leads.Load() }
func (r *runner) following() bool { return !r.leads.Load() && !r.announced.Load() && r.HeldFor() == 0 }

func lockKey(t *testing.T) string { return testredis.Namespace(t) + ":lock" }

func holder(t *testing.T, key string) string {
	id, _ := redis.String(testredis.Do(t, key, "GET", key), nil)
	return id
}

func TestOneOfManyLeadsAndHandsOver(t *testing.T) {
	t.Parallel()
	key := lockKey(t)
	var runners []*runner
	for range 5 {
		runners = append(runners, run(t, testredis.URL(t), key, leader.Config{Lease: long}))
	}
	for len(runners) > 0 {
		testredis.Eventually(t, "one leads", func() bool { return slices.ContainsFunc(runners, (*runner).leading) })
		i := slices.IndexFunc(runners, (*runner).leading)
		first := runners[i]
		runners = slices.Delete(runners, i, i+1)
		if slices.ContainsFunc(runners, (*runner).leading) || holder(t, key) != first.ID() || !first.announced.Load() {
			t.Fatalf("%s does not lead alone: the lock holds %q", first.ID(), holder(t, key))
		}
		for _, r := range runners {
			testredis.Eventually(t, "the others say that they stand by", func() bool {
				return slices.ContainsFunc(r.logged.AllEntries(), func(e *logrus.Entry) bool { return strings.HasPrefix(e.Message, "standing by") })
			})
		}
		first.stop()
		if !first.following() {
			t.Error("Run returned while leading")
		}
	}
	if id := holder(t, key); id != "" {
		t.Errorf("the lock still holds %q", id)
	}
}

func TestADeadHoldersLockRunsOut(t *testing.T) {
	t.Parallel()
	for _, expiry := range [][]any{{"PX", 300}, nil} {
		key := lockKey(t)
		testredis.Do(t, key, "SET", append([]any{key, "dead"}, expiry...)...)
		r := run(t, testredis.URL(t), key, leader.Config{Lease: short})
		testredis.Eventually(t, "it takes over", func() bool { return r.leading() && holder(t, key) == r.ID() })
	}
}

func TestRenewalKeepsTheLock(t *testing.T) {
	t.Parallel()
	r := run(t, testredis.URL(t), lockKey(t), leader.Config{Lease: time.Second})
	testredis.Eventually(t, "it outlasts its first lease", func() bool { return r.HeldFor() > 1500*time.Millisecond && r.leading() })
}

func TestASuccessorsLockIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, lease := range []time.Duration{short, long} {
		key := lockKey(t)
		r := run(t, testredis.URL(t), key, leader.Config{Lease: lease})
		testredis.Eventually(t, "it leads", r.leading)
		testredis.Do(t, key, "SET", key, "successor", "EX", 10*3600)
		if lease == short {
			testredis.Eventually(t, "a renewal finds the successor", r.following)
		}
		r.stop()
		if ttl, _ := redis.Int(testredis.Do(t, key, "TTL", key), nil); holder(t, key) != "successor" || ttl < 9*3600 {
			t.Errorf("the lock holds %q for %d s", holder(t, key), ttl)
		}
	}
}

func TestStepDown(t *testing.T) {
	t.Parallel()
	key := lockKey(t)
	first := run(t, testredis.URL(t), key, leader.Config{Lease: long})
	testredis.Eventually(t, "the first leads", first.leading)
	second := run(t, testredis.URL(t), key, leader.Config{Lease: long})
	first.quit <- struct{}{}
	testredis.Eventually(t, "the second leads", func() bool { return second.leading() && first.following() })

	alone := run(t, testredis.URL(t), lockKey(t), leader.Config{Lease: short})
	alone.quit <- struct{}{}
	testredis.Eventually(t, "a lone candidate returns", func() bool { return alone.leading() && alone.HeldFor() > short/2 })
}

func TestAStrictLeaderStopsWhileRedisIsSilent(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t)
	r := run(t, s.URL(), "lock", leader.Config{Lease: short})
	testredis.Eventually(t, "it leads", r.leading)
	s.Freeze()
	testredis.Eventually(t, "it stops", r.following)
	s.Thaw()
	testredis.Eventually(t, "it leads again", r.leading)
}

func TestFailOpenLeadsWithoutTheLock(t *testing.T) {
	t.Parallel()
	s := testredis.Start(t, "--requirepass", "hunter2")
	url, cfg := "redis://:hunter2@"+s.Addr(), leader.Config{Lease: short, FailOpen: true}
	a, b := run(t, url, "lock", cfg), run(t, url, "lock", cfg)
	one := func() bool { return a.leading() != b.leading() }
	testredis.Eventually(t, "one leads", one)
	s.Kill()
	testredis.Eventually(t, "both lead", func() bool { return a.leading() && b.leading() })
	s.Restart()
	testredis.Eventually(t, "one leads again", one)
	for _, e := range a.logged.AllEntries() {
		if line := fmt.Sprint(e.Message, e.Data); strings.Contains(line, "hunter2") {
			t.Errorf("the password is in the log: %s", line)
		}
	}
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		url, key string
		lease    time.Duration
	}{
		"key is empty":  {testredis.URL(t), "", 0},
		"100ms or more": {testredis.URL(t), "k", time.Millisecond},
		"bad Redis URL": {"ftp://x", "k", 0},
	} {
		if _, err := leader.New(c.url, c.key, leader.Config{Lease: c.lease}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
