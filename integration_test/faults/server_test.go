package faults

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestRedisIsDownForThreeLeases(t *testing.T) {
	t.Parallel()
	const lease = 3 * time.Second
	s := newSite(t, durable...)
	keys := numbered("job", 5)
	s.schedule("hold", 0, keys...)
	worker, mover := s.worker("-lease", lease.String()), s.mover("--lease", "1s")
	s.awaitSaid("start", 1, keys...)
	s.awaitLeader(mover)
	s.schedule("finish", time.Millisecond, "before")
	s.awaitSaid("event-done", 1, "before")

	s.redis.Kill()
	time.Sleep(3 * lease)
	// The mover reaches Redis for its lock and for its queues, and tells of each.
	for p, want := range map[*harness.Process]int{worker: 1, mover: 2} {
		if n := strings.Count(p.Stderr.String(), "cannot reach Redis"); n != want {
			t.Errorf("%v told of the outage %d times, want %d", p, n, want)
		}
	}
	// Held back, the worker is last to return, when its lease looks long over.
	s.must(worker.Freeze())
	s.redis.Restart()
	s.schedule("finish", time.Millisecond, "after")
	s.until("the mover is back", func() bool { return s.queue().Scheduled == 0 })
	s.must(worker.Thaw())

	for _, p := range []*harness.Process{worker, mover} {
		s.await(p, "Redis answers again")
	}
	s.outlast(s.queue().OldestRunning.Duration() + lease + time.Second) // past the time that pools get to renew
	s.release(worker)
	s.wantRuns(1, append(keys, "before", "after")...)
	s.wantTotal(jobs.EventRecovered, 0)
	for _, p := range []*harness.Process{worker, mover} {
		if n := strings.Count(p.Stderr.String(), "\n"); n > 12 {
			t.Errorf("%v logged %d lines", p, n)
		}
	}
}

func TestThePrimaryIsDemotedDuringABlockingPop(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker := s.worker("-with-mover")
	s.schedule("finish", time.Millisecond, "before")
	s.wantRuns(1, "before")

	// Its new primary never answers, so the server keeps its data.
	mute, link := s.proxied()
	link.Silence()
	host, port, err := net.SplitHostPort(strings.TrimPrefix(mute.url, "redis://"))
	s.must(err)
	s.awaitBlockingPop()
	s.redis.Do(t, "REPLICAOF", host, port)
	s.await(worker, "the server is ") // a replica, or changing roles
	brief, cancel := context.WithTimeout(s.ctx, 2*time.Second)
	defer cancel()
	if _, err := s.client.Schedule(brief, jobs.Request{Ref: ref("refused")}); err == nil || !strings.Contains(err.Error(), "READONLY") {
		t.Errorf("scheduling on a replica: %v", err)
	}

	s.redis.Do(t, "REPLICAOF", "NO", "ONE")
	s.awaitBlockingPop()
	s.schedule("finish", time.Millisecond, "after")
	s.wantRuns(1, "before", "after")
	s.await(worker, "Redis answers again")
}

func TestRedisIsFull(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--maxmemory-policy", "noeviction")
	keys := numbered("job", 200)
	s.schedule("fail-once", 0, keys[:100]...)
	s.schedule("fail-once", time.Millisecond, keys[100:]...)
	s.redis.Do(t, "CONFIG", "SET", "maxmemory", "1") // so that it stays full however much drains

	_, err := s.client.Schedule(s.ctx, jobs.Request{Ref: ref("refused")})
	if !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), "Redis is full") {
		t.Errorf("scheduling: %v", err)
	}
	s.awaitLeader(s.mover())
	s.worker()
	s.wantRuns(2, keys...)

	s.redis.Do(t, "CONFIG", "SET", "maxmemory", "0")
	s.schedule("fail-once", 0, "after")
	s.wantRuns(2, append(keys, "after")...)
}

func TestARiskyServerGetsAWarning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		policy   string
		rules    []string
		warnings []string
	}{
		"evicts any key":       {"allkeys-lru", []string{"&*"}, []string{"can lose jobs"}},
		"evicts expiring keys": {"volatile-lru", []string{"&*"}, []string{"and the movers' lock"}},
		"forbids commands":     {"noeviction", []string{"&*", "-info", "-config", "-publish"}, []string{"may not run INFO", "may not PUBLISH"}},
		"forbids channels":     {"noeviction", []string{"resetchannels"}, []string{"may not PUBLISH"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "--maxmemory-policy", c.policy, "--maxmemory", "100mb").restricted(append([]string{"+@all", "~" + namespace + ":*"}, c.rules...)...)
			s.await(s.worker(), c.warnings...)
			s.await(s.mover(), c.warnings...)
			s.run("schedule", kind, "--key", "job", "--in", "50ms", "--redis", s.url+"?allow_data_loss=true")
			s.wantRuns(1, "job")
		})
	}
}

func TestHostClocksAreFiveMinutesOff(t *testing.T) {
	t.Parallel()
	const delay, lease = 2 * time.Second, 3 * time.Second
	skewed, err := harness.BuildSkewed(t.Context(), t.TempDir(), actorPackage)
	if errors.Is(err, errors.ErrUnsupported) {
		testredis.Missing(t, "an installed Go toolchain: "+err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
	for name, skew := range map[string]time.Duration{"the mover is ahead": 5 * time.Minute, "the mover is behind": -5 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			start := func(skew time.Duration, args ...string) *harness.Process {
				p := s.workerFrom(s.launcher(skewed, harness.Skew(skew)), args...)
				s.await(p, "clock ")
				seconds, err := strconv.ParseInt(strings.Fields(p.Stdout.String())[1], 10, 64)
				s.must(err)
				if off := time.Unix(seconds, 0).Sub(s.queue().Now); (off - skew).Abs() > time.Minute {
					t.Fatalf("the clock is off by %v, want %v", off, skew)
				}
				return p
			}
			s.schedule("hold", 0, "held")
			worker := start(-skew, "-lease", lease.String())
			s.awaitLeader(start(skew, "-with-mover", "-queues", "other"))

			before := s.queue().Now
			s.wantExit(start(skew, "-schedule", "delayed", "-in", delay.String()))
			s.awaitSaid("event-done", 1, "delayed")
			found, err := s.client.Find(s.ctx, "delayed")
			s.must(err)
			if e := found.History[0]; e.Due.Sub(before) < delay || e.Start.Before(e.Due) || e.Start.Sub(before) > promptly {
				t.Errorf("scheduled at %v, the job was due at %v and started at %v", before, e.Due, e.Start)
			}
			s.outlast(2 * lease)
			s.release(worker)
			s.wantRuns(1, "held", "delayed")
			s.wantTotal(jobs.EventRecovered, 0)
		})
	}
}
