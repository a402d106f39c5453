package jobs

import (
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestAJobThatAlwaysChangesIsCountedAsLeft(t *testing.T) {
	t.Parallel()
	ctx, restless := t.Context(), Ref{Kind: "note", Key: "restless"}
	c, err := Open(ctx, testredis.URL(t), Config{Namespace: testredis.Namespace(t), Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	if _, err := c.Schedule(ctx, Request{Ref: restless, In: time.Hour}, Request{Ref: Ref{Kind: "note"}, In: time.Hour}); err != nil {
		t.Fatal(err)
	}
	op := bulkOp{
		scan:    true,
		include: func(*store.Stored, time.Time) bool { return true },
		change: func(q *store.Queue, targets []store.Target) ([]store.State, error) {
			if _, err := c.RescheduleIn(ctx, restless, time.Hour); err != nil {
				return nil, err
			}
			return q.Cancel(ctx, targets, false)
		},
	}
	count, err := allSteps(func(cursor string) (BulkStep, error) { return c.step(ctx, Filter{State: Scheduled}, cursor, nil, op) })
	if count != 1 || err == nil || !strings.HasPrefix(err.Error(), "1 of the selected jobs") {
		t.Errorf("got %d, %v; want 1 cancelled and 1 left", count, err)
	}
}
