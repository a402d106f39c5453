package store

import (
	"context"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// A shared call goes on for its other callers when one gives up. That caller's next change must
// come after it: a repeat would otherwise make a second job, and a cancel would miss the job.
func TestACallThatWasGivenUpIsNotOvertaken(t *testing.T) {
	t.Parallel()
	q, id := openQueue(t, testredis.Namespace(t)), record.ID{Kind: "k", Key: "1"}
	ctx, giveUp := context.WithCancel(t.Context())
	arrive, arrived := make(chan struct{}), make(chan struct{})
	q.schedules.inFlight = maxInFlight // so that the caller joins a batch
	q.schedules.send = func(_ context.Context, entries []entry) (receipts []Receipt, err error) {
		defer close(arrived)
		giveUp()
		<-arrive // the call is on its way to Redis
		err = q.store.conn.Try(t.Context(), q.void, func(c *conn.Conn) (err error) {
			receipts, err = q.runSchedule(c, entries)
			return err
		})
		return receipts, err
	}
	failed := make(chan error)
	go func() {
		_, err := q.Schedule(ctx, []Job{{ID: id}})
		failed <- err
	}()
	testredis.Eventually(t, "the caller waits", func() bool {
		q.schedules.mu.Lock()
		defer q.schedules.mu.Unlock()
		return len(q.schedules.waiting) == 1
	})
	go q.schedules.serve(q.schedules.next())
	if err := <-failed; !InDoubt(err) {
		t.Fatalf("the schedule gave %v", err)
	}

	time.AfterFunc(100*time.Millisecond, func() { close(arrive) })
	was, err := q.Cancel(t.Context(), []Target{{ID: id}}, false)
	<-arrived
	if err != nil || was[0] != Ready {
		t.Errorf("the cancel found the job %v: %v", was, err)
	}
}
