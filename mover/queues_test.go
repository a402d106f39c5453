package mover_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
)

// read runs a command on one of a queue's keys, and returns the number that it answers.
func read(t *testing.T, c *jobs.Client, command, queue, name string, args ...any) int64 {
	t.Helper()
	key := hidden.Open(c).Store.Namespace + ":{" + queue + "}:" + name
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

func TestARemovedQueueStaysRemovedUntilItIsUsed(t *testing.T) {
	c := open(t)
	names := func() []string {
		names, err := hidden.Open(c).Store.QueueNames(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return names
	}
	start(t, c, mover.Config{Lease: 300 * time.Millisecond})
	for _, queue := range []string{"old", "witness"} {
		schedule(t, c, queue, 1, time.Millisecond)
		awaitQueue(t, c, queue, func(q admin.Queue) bool { return q.Ready == 1 })
	}
	if _, err := c.CancelAll(t.Context(), jobs.Filter{Queue: "old"}); err != nil {
		t.Fatal(err)
	}
	if found, err := c.RemoveQueue(t.Context(), "old"); !found || err != nil {
		t.Fatalf("found: %t, %v", found, err)
	}

	// Once the mover has restored the other, it has looked at both.
	list := hidden.Open(c).Store.Namespace + ":queues"
	for range 2 {
		testredis.Do(t, list, "SREM", list, "witness")
		testredis.Eventually(t, "the mover to restore a queue", func() bool { return slices.Contains(names(), "witness") })
	}
	if got := names(); !slices.Equal(got, []string{"witness"}) || read(t, c, "EXISTS", "old", "meta") != 0 {
		t.Errorf("the queues are %q, or the removed one has a key again", got)
	}
	schedule(t, c, "old", 1, time.Millisecond)
	awaitQueue(t, c, "old", func(q admin.Queue) bool { return q.Ready == 1 })
}

// No message announces a job that is two seconds or more away.
func TestAJobInOneOfManyIdleQueuesIsFound(t *testing.T) {
	c := open(t)
	names := make([]string, 1200)
	for i := range names {
		names[i] = fmt.Sprint("idle", i)
	}
	if err := hidden.Open(c).Store.Register(t.Context(), names); err != nil {
		t.Fatal(err)
	}
	events, _ := start(t, c, mover.Config{})
	await(t, events, jobs.EventLeading)
	schedule(t, c, "idle999", 1, 2100*time.Millisecond)
	if _, err := c.Schedule(t.Context(), jobs.Request{Ref: jobs.Ref{Queue: "idle998", Kind: "k"}, In: 2100 * time.Millisecond, Settings: jobs.Settings{Urgent: true}}); err != nil {
		t.Fatal(err)
	}
	for _, queue := range []string{"idle999", "idle998"} {
		awaitQueue(t, c, queue, func(q admin.Queue) bool { return q.Ready == 1 })
	}
}
