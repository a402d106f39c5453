package relay_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

func (s *setShop) moveSetTo(url string) {
	s.cfg.Source = s.open(url, jobs.Config{})
	s.produceAt(url)
}

func TestZsetOnAnotherRedis(t *testing.T) {
	s := newSetShop(t)
	s.moveSetTo("redis://:secret@" + testredis.Start(t, "--requirepass", "secret").Addr() + "/2")
	s.handleEachOnce()
	if s.logged("secret") > 0 || strings.Contains(fmt.Sprint(testredis.Keys(t, s.namespace)), "secret") {
		t.Error("the password is in the log or a key")
	}
}

func TestZsetsOfOneNameInTwoDatabasesAreBothRelayed(t *testing.T) {
	t.Parallel()
	url := testredis.Start(t).URL()
	s := openSetShop(t, url, jobs.Config{})
	for i, source := range []string{url, url + "/1", url + "/2"} {
		s.moveSetTo(source)
		s.do("ZADD", 1000, i)
		s.relay()
		s.awaitSize(0)
	}
	if q := s.queue(); q.Ready != 3 {
		t.Errorf("%+v", q)
	}
}

func TestZsetInACluster(t *testing.T) {
	t.Parallel()
	url := testredis.StartCluster(t).URL()
	for _, key := range []string{"{a}:delay", "{b}:delay", "{c}:delay"} { // a slot in each third
		t.Run(key, func(t *testing.T) {
			s := openSetShop(t, url, jobs.Config{})
			s.cfg.Key = key
			s.handleEachOnce()
		})
	}
}

func TestZsetKeepsMembersWhileJobsCannotBeStored(t *testing.T) {
	t.Parallel()
	target := testredis.Start(t)
	s := openSetShop(t, target.URL(), jobs.Config{Timeout: 500 * time.Millisecond})
	s.moveSetTo(testredis.URL(t))
	s.do("ZADD", 1000, "first")
	s.relay()
	s.awaitSize(0)

	target.Do(t, "SET", s.namespace+":{q}:kinds", "in the way")
	s.do("ZADD", 1000, "second")
	s.awaitLog("WRONGTYPE")
	if s.do("ZCARD") != 1 {
		t.Fatal("a member is gone that has no job")
	}
	target.Do(t, "DEL", s.namespace+":{q}:kinds")
	s.awaitSize(0)
	if s.queue().Ready != 2 {
		t.Errorf("%+v", s.queue())
	}
}

// The source refuses removals for a while, which holds the relay between its two writes.
func TestZsetBetweenStoringAndRemoving(t *testing.T) {
	s := newSetShop(t)
	source := testredis.Start(t)
	s.moveSetTo(source.URL())
	s.do("ZADD", 1000, "kept", 1000, "postponed")
	source.Do(t, "ACL", "SETUSER", "default", "-zrem")
	s.relay()
	ran := s.work()
	s.next(ran)
	s.next(ran)
	s.do("ZADD", 7000000000, "postponed", 2000, "last")
	testredis.Eventually(t, "the jobs are done", func() bool { return s.queue().Processing == 0 })
	source.Do(t, "ACL", "LOG", "RESET")
	testredis.Eventually(t, "another removal is refused", func() bool { return fmt.Sprint(source.Do(t, "ACL", "LOG")) != "[]" })

	source.Do(t, "ACL", "SETUSER", "default", "+zrem")
	if j := s.next(ran); j.Key != "last@2000" {
		t.Errorf("%s ran again", j.Key)
	}
	s.awaitSize(1)
	if s.do("ZSCORE", "postponed") != 7000000000 {
		t.Error("the postponed member is gone")
	}
}

func TestZsetResumesAfterItsSourceRestarts(t *testing.T) {
	s := newSetShop(t)
	source := testredis.Start(t)
	s.moveSetTo(source.URL())
	s.relay()
	for i := range 2 {
		s.do("ZADD", 1000, i)
		s.awaitSize(0)
		source.Restart()
	}
	if q := s.queue(); q.Ready != 2 {
		t.Errorf("%+v", q)
	}
}

func TestZsetReadsLargeMembersAFewAtATime(t *testing.T) {
	s := newSetShop(t)
	s.fill(8, "%d"+strings.Repeat("x", 600<<10))
	if p := s.preview(); p.Due != 8 || len(p.First) != 2 {
		t.Errorf("one call read %d of %d members", len(p.First), p.Due)
	}
	s.relay()
	s.awaitSize(0)
	if s.queue().Ready != 8 {
		t.Errorf("%+v", s.queue())
	}
}

func TestAFirstStartOnAnOverdueSetWantsAnOffset(t *testing.T) {
	s := newSetShop(t)
	s.do("ZADD", time.Now().Add(-5*time.Minute).Unix(), "1042")
	unsure := s.cfg
	unsure.NoOffset = false
	if err := relay.Zset(s.Context(), s.c, unsure); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), "--offset 0") || s.do("ZCARD") != 1 {
		t.Fatalf("%d members are left, with the error %v", s.do("ZCARD"), err)
	}
	stop := s.relay()
	s.awaitSize(0)
	stop()

	s.cfg = unsure // after an outage all are overdue too
	s.do("ZADD", time.Now().Add(-5*time.Minute).Unix(), "1043")
	s.relay()
	s.awaitSize(0)
}

func TestAnOffsetThatIsLeftOutLaterIsMissed(t *testing.T) {
	s := newSetShop(t)
	s.do("ZADD", time.Now().Unix(), "open", 1000, "old")
	s.cfg.NoOffset, s.cfg.Offset = false, time.Hour
	stop := s.relay()
	s.awaitSize(1)
	stop()
	s.cfg.Offset = 0
	if err := relay.Zset(s.Context(), s.c, s.cfg); !strings.Contains(fmt.Sprint(err), "offset of 1h") || s.do("ZCARD") != 1 {
		t.Errorf("%d members are left, with the error %v", s.do("ZCARD"), err)
	}
}

func TestZsetKeepsMembersFromARedisThatForgets(t *testing.T) {
	t.Parallel()
	s := openSetShop(t, testredis.Start(t, "--appendonly", "no").URL(), jobs.Config{})
	s.do("ZADD", time.Now().Unix(), "1042")
	s.relay()
	testredis.Eventually(t, "it says why", func() bool { return s.logged("appendonly yes") > 0 })
	if s.do("ZCARD") != 1 {
		t.Error("the member is gone")
	}
}
