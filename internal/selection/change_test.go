package selection

import (
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestMain(m *testing.M) { testredis.Main(m) }

func TestAJobThatAlwaysChangesIsCountedAsLeft(t *testing.T) {
	t.Parallel()
	s, err := store.Open(store.Config{
		URL: testredis.URL(t), Namespace: testredis.Namespace(t), Timeout: time.Minute, Limits: record.Limits{Name: 100}, Log: logrus.New(),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	ctx, q, later := t.Context(), s.Queue("q"), store.When{In: time.Hour}
	restless := record.ID{Kind: "note", Key: "restless"}
	if _, err := q.Schedule(ctx, []store.Job{{ID: restless, When: later}, {ID: record.ID{Kind: "note", Key: "calm"}, When: later}}); err != nil {
		t.Fatal(err)
	}
	r := changeRun{jobs: Jobs{Queue: q.Whole(), State: store.Scheduled}, apply: func(targets []store.Target) ([]store.State, error) {
		if _, _, err := q.Reschedule(ctx, []store.Target{{ID: restless}}, later, false); err != nil {
			return nil, err
		}
		return q.Cancel(ctx, targets, false)
	}}
	if err := r.changeRound(ctx); r.Count != 1 || r.Left != 1 || err != nil {
		t.Errorf("got %+v, %v; want 1 cancelled and 1 left", r.Progress, err)
	}
}
