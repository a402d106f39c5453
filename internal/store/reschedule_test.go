package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// A handler makes its idempotency key of the first due time, and a run that
// ended in a crash may well have charged the card.
func TestARescheduleKeepsTheFirstDueTimeOfAJobThatHasRun(t *testing.T) {
	due := time.Now().Add(-time.Minute).Truncate(time.Millisecond)
	histories := map[string]func(*testing.T, *Queue){
		"never run": func(*testing.T, *Queue) {},
		"running":   claimOne,
		"crashed":   crash,
		"released": func(t *testing.T, q *Queue) {
			claimOne(t, q)
			if _, err := q.takeBack(t.Context(), "pool", true); err != nil {
				t.Fatal(err)
			}
		},
		"dead of crashes": func(t *testing.T, q *Queue) {
			for range 5 {
				crash(t, q)
			}
		},
	}
	for name, history := range histories {
		for _, startBy := range []time.Time{{}, due.Add(time.Hour), due.Add(5 * time.Hour)} {
			for _, first := range []time.Time{{}, due.Add(-time.Hour)} {
				t.Run(fmt.Sprint(name, ", deadline ", !startBy.IsZero(), ", retried ", !first.IsZero()), func(t *testing.T) {
					t.Parallel()
					q, id := openQueue(t, testredis.Namespace(t)), record.ID{Kind: "k", Key: "1"}
					job := Job{ID: id, When: When{At: due}, Record: record.Record{
						Settings: record.Settings{StartBy: startBy, MaxAttempts: 3, Headers: map[string]string{"a": "b"}}, Payload: []byte("fD"),
					}}
					job.SetFirstDue(first)
					schedule(t, q, job)
					history(t, q)
					for _, to := range []time.Time{due.Add(2 * time.Hour), due.Add(3 * time.Hour)} {
						if _, _, err := q.Reschedule(t.Context(), []Target{{ID: id}}, When{At: to}, true); err != nil {
							t.Fatal(err)
						}
						wantFirst, wantStartBy := first, startBy
						if first.IsZero() && name == "never run" {
							wantFirst = to
						} else if first.IsZero() {
							wantFirst = due
						}
						if !startBy.After(to) {
							wantStartBy = time.Time{}
						}
						got, err := q.Get(t.Context(), id)
						if err != nil || len(got) != 1 {
							t.Fatal(got, err)
						}
						j := got[0]
						if !j.FirstDue().Equal(wantFirst) || !j.StartBy.Equal(wantStartBy) || !j.Due.Equal(to) {
							t.Errorf("first due %s and deadline %s, want %s and %s", j.FirstDue(), j.StartBy, wantFirst, wantStartBy)
						}
						if j.Err != nil || j.MaxAttempts != 3 || j.Headers["a"] != "b" || string(j.Payload) != "fD" {
							t.Errorf("the rest has changed: %+v", j)
						}
					}
				})
			}
		}
	}
}
