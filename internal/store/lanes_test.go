package store

import (
	"slices"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// crash lets a pool claim the one ready job and die.
func crash(t *testing.T, q *Queue) {
	t.Helper()
	claimOne(t, q)
	testredis.Do(t, q.void, "ZADD", q.prefix+"leases", 1, "pool")
	if moved, err := q.takeBack(t.Context(), "pool", false); err != nil || len(moved) != 1 {
		t.Fatalf("recovered %v, %v", moved, err)
	}
}

func claimOne(t *testing.T, q *Queue) {
	t.Helper()
	e, err := q.Join("pool", time.Hour, Profile{Concurrency: 1}).Exchange(t.Context(), ExchangeRequest{Want: 1, Suspect: true})
	if err != nil || len(e.Claimed) != 1 {
		t.Fatalf("claimed %v, %v", e.Claimed, err)
	}
}

func schedule(t *testing.T, q *Queue, jobs ...Job) {
	t.Helper()
	if _, err := q.Schedule(t.Context(), jobs); err != nil {
		t.Fatal(err)
	}
}

func TestTheFrontsOfALargeQueueIncludeEveryLane(t *testing.T) {
	t.Parallel()
	q := openQueue(t, testredis.Namespace(t))
	schedule(t, q, Job{ID: record.ID{Kind: "k", Key: "suspect"}})
	crash(t, q)
	crash(t, q)
	urgent, later := record.Record{Settings: record.Settings{Urgent: true}}, When{In: time.Hour}
	schedule(t, q, Job{ID: record.ID{Kind: "k", Key: "running"}, Record: urgent})
	claimOne(t, q)
	schedule(t, q, Job{ID: record.ID{Kind: "k", Key: "ready"}}, Job{ID: record.ID{Kind: "k", Key: "ready urgent"}, Record: urgent}, Job{ID: record.ID{Kind: "k", Key: "dead"}, Dead: true},
		Job{ID: record.ID{Kind: "k", Key: "later"}, When: later}, Job{ID: record.ID{Kind: "k", Key: "later urgent"}, Record: urgent, When: later})

	var seen []string
	if err := q.scanFronts(t.Context(), "*", func(field string) { seen = append(seen, record.ParseID(field).Key) }); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"later", "later urgent", "ready", "ready urgent", "suspect", "running", "dead"} {
		if !slices.Contains(seen, key) {
			t.Errorf("%q is not among %q", key, seen)
		}
	}
}

func TestNoKeyOfAQueuePassesForAnApplications(t *testing.T) {
	t.Parallel()
	q := openQueue(t, testredis.Namespace(t))
	for _, k := range allKeys {
		if !q.store.IsQueueKey(q.key(k)) {
			t.Errorf("%s is not known for a queue's", k.name)
		}
	}
}
