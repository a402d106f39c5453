package mover_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
)

// read runs a command on one of a queue's keys, and returns the number that it answers.
func read(t *testing.T, c *jobs.Client, command, queue, name string, args ...any) int64 {
	t.Helper()
	key := (*hidden.Open(c)).Namespace + ":{" + queue + "}:" + name
	n, err := redis.Int64(testredis.Do(t, key, command, append([]any{key}, args...)...), nil)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestStaleTicketsAreTrimmedInAPausedQueue(t *testing.T) {
	c := open(t)
	if err := c.Pause(t.Context(), "q"); err != nil {
		t.Fatal(err)
	}
	// Live jobs lie on both sides of the stale tickets, and more than one window of them.
	var requests []jobs.Request
	var want []string
	for i := range 3000 {
		r := jobs.Request{Ref: jobs.Ref{Queue: "q", Kind: "k", Key: "replaced"}, Replace: true}
		if i < 300 || i >= 2700 {
			r.Key = fmt.Sprint(i)
		}
		if r.Key != "replaced" || i == 2699 {
			want = append(want, r.Key)
		}
		requests = append(requests, r)
	}
	if _, err := c.Schedule(t.Context(), requests...); err != nil {
		t.Fatal(err)
	}
	start(t, c, mover.Config{Lease: 300 * time.Millisecond})
	testredis.Eventually(t, "at most a hundred stale tickets", func() bool { return read(t, c, "LLEN", "q", "ready") <= int64(len(want))+100 })

	page, err := c.List(t.Context(), jobs.Filter{Queue: "q", State: jobs.Ready}, "", 1000)
	var got []string
	for _, j := range page.Jobs {
		got = append(got, j.Key)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("ready has %d jobs, want the %d in their order: %v", len(got), len(want), err)
	}
}

func TestALeaseThatLiesAnHourAheadEnds(t *testing.T) {
	c := open(t)
	schedule(t, c, "q", 1, 0)
	claim(t, c, store.ExchangeRequest{Want: 1}, 200*time.Millisecond)
	read(t, c, "ZADD", "q", "leases", time.Now().Add(time.Hour).UnixMilli(), "gone")
	events, _ := start(t, c, mover.Config{})
	await(t, events, jobs.EventRecovered)
}

func TestTicksThatLieAnHourAheadGoOn(t *testing.T) {
	c := open(t)
	ahead := time.Now().Add(time.Hour).Truncate(time.Second)
	for name, spec := range map[string]string{"wall": "* * * * * *", "every": "@every 2s"} {
		setCron(t, c, jobs.Cron{Name: name, Spec: spec})
		write(t, c, "ZADD", "ticks", ahead.UnixMilli(), name)
	}
	// This one has fired within the hour that comes again, and must not a second time.
	soon := time.Now().UTC().Add(30 * time.Minute).Truncate(time.Minute)
	setCron(t, c, jobs.Cron{Name: "daily", Spec: fmt.Sprintf("%d %d * * *", soon.Minute(), soon.Hour())})
	tomorrow := soon.Add(24 * time.Hour).UnixMilli()
	write(t, c, "ZADD", "ticks", tomorrow, "daily")

	start(t, c, mover.Config{})
	testredis.Eventually(t, "both to fire", func() bool { return len(fired(t, c, "wall")) > 0 && len(fired(t, c, "every")) > 0 })
	if due := fired(t, c, "every")[0].Due; ahead.Sub(due)%(2*time.Second) != 0 {
		t.Errorf("the series of %s has a tick at %s", ahead, due)
	}
	if got := read(t, c, "ZSCORE", "default", "ticks", "daily"); got != tomorrow {
		t.Errorf("the daily tick is now %s", time.UnixMilli(got))
	}
}

// To a recurring job, a clock that leaps and data from an old snapshot look the same.
func TestTicksThatTurnUpInThePastAreMissed(t *testing.T) {
	c := open(t)
	start(t, c, mover.Config{Lease: 300 * time.Millisecond})
	first := setCron(t, c, jobs.Cron{Name: "beat", Spec: "@every 1s", SkipMissed: true}).Next[0]
	testredis.Eventually(t, "five ticks", func() bool { return len(fired(t, c, "beat")) >= 5 })
	setCron(t, c, jobs.Cron{Name: "restored", Spec: "@every 1s", SkipMissed: true})
	write(t, c, "ZADD", "ticks", first.UnixMilli(), "restored")
	testredis.Eventually(t, "two more", func() bool { return len(fired(t, c, "beat")) >= 7 })
	if got := fired(t, c, "restored"); len(got) > 0 && got[0].Due.Before(first.Add(2*time.Second)) {
		t.Errorf("the tick of %s was fired, though the mover had seen none due since", got[0].Due)
	}
}

func TestARemovedQueueStaysRemovedUntilItIsUsed(t *testing.T) {
	c := open(t)
	names := func() []string {
		names, err := (*hidden.Open(c)).QueueNames(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return names
	}
	start(t, c, mover.Config{Lease: 300 * time.Millisecond})
	for _, queue := range []string{"old", "witness"} {
		schedule(t, c, queue, 1, time.Millisecond)
		awaitQueue(t, c, queue, func(q jobs.QueueInfo) bool { return q.Ready == 1 })
	}
	if _, err := c.CancelAll(t.Context(), jobs.Filter{Queue: "old"}); err != nil {
		t.Fatal(err)
	}
	if found, err := c.RemoveQueue(t.Context(), "old"); !found || err != nil {
		t.Fatalf("found: %t, %v", found, err)
	}

	// Once the mover has restored the other, it has looked at both.
	list := (*hidden.Open(c)).Namespace + ":queues"
	for range 2 {
		testredis.Do(t, list, "SREM", list, "witness")
		testredis.Eventually(t, "the mover to restore a queue", func() bool { return slices.Contains(names(), "witness") })
	}
	if got := names(); !slices.Equal(got, []string{"witness"}) || read(t, c, "EXISTS", "old", "meta") != 0 {
		t.Errorf("the queues are %q, or the removed one has a key again", got)
	}
	schedule(t, c, "old", 1, time.Millisecond)
	awaitQueue(t, c, "old", func(q jobs.QueueInfo) bool { return q.Ready == 1 })
}

// No message announces a job that is two seconds or more away.
func TestAJobInOneOfManyIdleQueuesIsFound(t *testing.T) {
	c := open(t)
	names := make([]string, 1200)
	for i := range names {
		names[i] = fmt.Sprint("idle", i)
	}
	if err := (*hidden.Open(c)).Register(t.Context(), names); err != nil {
		t.Fatal(err)
	}
	events, _ := start(t, c, mover.Config{})
	await(t, events, jobs.EventLeading)
	schedule(t, c, "idle999", 1, 2100*time.Millisecond)
	if _, err := c.Schedule(t.Context(), jobs.Request{Ref: jobs.Ref{Queue: "idle998", Kind: "k"}, In: 2100 * time.Millisecond, Urgent: true}); err != nil {
		t.Fatal(err)
	}
	for _, queue := range []string{"idle999", "idle998"} {
		awaitQueue(t, c, queue, func(q jobs.QueueInfo) bool { return q.Ready == 1 })
	}
}
