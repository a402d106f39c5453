package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestThePartsOfAQueueAreInSlotsEquallyFarApart(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t, "--cluster-enabled", "yes")
	c, err := redis.Dial("tcp", server.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	s := &Store{Config: Config{Namespace: "dueq"}}
	if got, want := KeyPrefix("dueq", "renewals{3/16}"), "dueq:{18176}/renewals{3/16}:"; got != want {
		t.Errorf("a part's keys begin with %q, and stored ones with %q", got, want)
	}
	for _, parts := range []int{2, 7, 16, record.MaxParts} {
		var slots []int
		for _, q := range s.Whole(fmt.Sprintf("renewals{%d}", parts)).Parts() {
			slot, err := redis.Int(c.Do("CLUSTER", "KEYSLOT", q.key(jobsKey)))
			if err != nil {
				t.Fatal(err)
			}
			slots = append(slots, slot)
		}
		slices.Sort(slots)
		for i := 1; i < parts; i++ {
			if gap := slots[i] - slots[i-1]; gap != 16384/parts && gap != 16384/parts+1 {
				t.Fatalf("%d parts are in the slots %v", parts, slots)
			}
		}
	}
}

func TestWithSlackTheNextMoveWaits(t *testing.T) {
	s := newStage(t)
	move := func(key string) time.Duration {
		schedule(t, s.q, Job{ID: record.ID{Kind: "k", Key: key}, When: When{In: time.Hour}})
		tickets, _ := redis.Strings(testredis.Do(t, s.q.void, "ZRANGE", s.q.key(scheduledKey), -1, -1), nil)
		testredis.Do(t, s.q.void, "ZADD", s.q.key(scheduledKey), 1, tickets[0])
		now, _ := s.q.Now(t.Context())
		testredis.Do(t, s.q.void, "ZADD", s.q.key(scheduledKey), now.Add(899*time.Millisecond).UnixMilli(), "the next job")
		_, next, err := s.q.Move(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return next.Job
	}
	if wait := move("a"); wait >= 899*time.Millisecond {
		t.Errorf("without slack the next move is in %v", wait)
	}
	if err := s.q.ChangeFlow(t.Context(), FlowChange{Slack: new(time.Second)}); err != nil {
		t.Fatal(err)
	}
	if wait := move("b"); wait > 900*time.Millisecond || wait >= 0 && wait < 899*time.Millisecond {
		t.Errorf("with a second of slack the next move is in %v, want 900 ms", wait)
	}
}

func TestSettingTheSameDefaultLimitsLeavesHeldGroupsAlone(t *testing.T) {
	s := newStage(t)
	limit := func(starts int) (held int) {
		err := s.q.ChangeFlow(t.Context(), FlowChange{Group: new(""), Rate: &Rate{Starts: starts, Per: time.Hour}})
		stats, statsErr := s.q.Stats(t.Context())
		if err != nil || statsErr != nil {
			t.Fatal(err, statsErr)
		}
		return stats.HeldGroups
	}
	limit(1)
	for _, key := range []string{"a", "b"} {
		schedule(t, s.q, Job{ID: record.ID{Kind: "k", Key: key}, Record: record.Record{Settings: record.Settings{Group: "g"}}})
	}
	pool := s.q.Join("pool", time.Hour, Profile{Concurrency: 10})
	claimAll(t, pool)
	if held := limit(1); held != 1 {
		t.Errorf("%d groups are held after the same limit, want 1", held)
	}
	testredis.Do(t, s.q.void, "HSET", s.q.key(metaKey), "held cursor", 0)
	if held := limit(1); held != 0 {
		t.Errorf("%d groups are held after the repeat of a change that was cut short, want 0", held)
	}
	claimAll(t, pool)
	if held := limit(2); held != 0 {
		t.Errorf("%d groups are held after another limit, want 0", held)
	}
}
