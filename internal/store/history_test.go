package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestABurstDoesNotWipeTheHistory(t *testing.T) {
	t.Parallel()
	const keep, calm, burst = 2000, 150, 10_000
	q, ctx := openQueue(t, testredis.Namespace(t)), t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	end := func(prefix string, n int) {
		var (
			all     []Job
			targets []Target
		)
		for i := range n {
			id := record.ID{Kind: "k", Key: fmt.Sprint(prefix, i)}
			all, targets = append(all, Job{ID: id, When: When{In: time.Hour}}), append(targets, Target{ID: id})
		}
		_, err := q.Schedule(ctx, all)
		check(err)
		_, err = q.Cancel(ctx, targets, false)
		check(err)
	}
	sweep := func(r Retention) map[string]int {
		for swept := (Swept{More: true}); swept.More; {
			var err error
			swept, err = q.Sweep(ctx, &r)
			check(err)
		}
		seen := map[string]int{}
		check(q.History(ctx, "", func(e record.HistoryEntry) bool { seen[e.Key]++; return true }))
		return seen
	}
	retention := Retention{History: keep, HistoryFor: time.Hour}

	for i := range calm {
		end(fmt.Sprint("order ", i, "-"), 1)
	}
	sweep(retention)
	if reach, err := q.HistoryReach(ctx); err != nil || reach != (HistoryReach{}) {
		t.Errorf("before the burst the reach is %+v, %v", reach, err)
	}
	for i := range burst / 100 {
		end(fmt.Sprint("mail ", i, "-"), 100)
	}
	seen := sweep(retention)
	for i := range calm {
		if n := seen[fmt.Sprint("order ", i, "-0")]; n != 1 {
			t.Fatalf("order %d is in the history %d times", i, n)
		}
	}
	if seen["mail 99-99"] != 1 || seen["mail 50-0"] != 0 || len(seen) > keep+keep/10 {
		t.Errorf("the history has %d keys, the newest %d times and one of the burst's middle %d times", len(seen), seen["mail 99-99"], seen["mail 50-0"])
	}
	if reach, err := q.HistoryReach(ctx); err != nil || reach.PartlySince.IsZero() || !reach.PartlySince.Before(reach.Since) {
		t.Errorf("after the burst the reach is %+v, %v", reach, err)
	}

	if seen := sweep(Retention{History: keep}); len(seen) > 0 {
		t.Errorf("%d keys are kept past their age", len(seen))
	}
}
