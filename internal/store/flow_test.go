package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// limited returns a queue with a backlog and a rate, and a function that claims for a pool.
func limited(t *testing.T, rate Rate) (*Queue, func(pool string, want int) ExchangeResult) {
	t.Helper()
	t.Parallel()
	q := openQueue(t, testredis.Namespace(t))
	backlog := make([]Job, 10)
	for i := range backlog {
		backlog[i].ID = record.ID{Kind: "k", Key: fmt.Sprint(i)}
	}
	if _, err := q.Schedule(t.Context(), backlog); err != nil {
		t.Fatal(err)
	}
	if err := q.ChangeFlow(t.Context(), FlowChange{Rate: &rate}); err != nil {
		t.Fatal(err)
	}
	return q, func(pool string, want int) ExchangeResult {
		t.Helper()
		e, err := q.Join(pool, time.Hour, Profile{Concurrency: 5}).Exchange(t.Context(), ExchangeRequest{Want: want})
		if err != nil {
			t.Fatal(err)
		}
		return e
	}
}

func TestOnePoolWaitsForTheNextToken(t *testing.T) {
	const per = 10 * time.Minute
	q, claim := limited(t, Rate{Starts: 1, Per: per})
	want := func(pool string, timed bool) {
		t.Helper()
		if wait := claim(pool, 5).Wait; wait == 0 || (wait <= per) != timed {
			t.Fatalf("%s is to wait %s; by its timer: %t", pool, wait, timed)
		}
	}
	want("a", true)
	want("b", false)
	claim("a", 0) // its workers are all busy
	want("b", true)
	want("a", false)
	if _, err := q.takeBack(t.Context(), "b", true); err != nil {
		t.Fatal(err)
	}
	want("a", true)
}

func TestTheRateSurvivesAClockSetBack(t *testing.T) {
	q, claim := limited(t, Rate{Starts: 1000, Per: time.Second})
	testredis.Do(t, q.void, "HSET", q.prefix+"meta", "tokens", fmt.Sprint("0 ", time.Now().Add(time.Hour).UnixMicro()))
	testredis.Eventually(t, "a start", func() bool { return len(claim("a", 1).Claimed) == 1 })
}

func TestARenewalTakesOverFromADeadWaiter(t *testing.T) {
	const per = 10 * time.Minute
	q, claim := limited(t, Rate{Starts: 1, Per: per})
	claim("dead", 5)
	testredis.Do(t, q.void, "HSET", q.prefix+"meta", "tokens", fmt.Sprint("0 ", time.Now().Add(-2*per).UnixMicro()))
	if e := claim("b", 5); len(e.Claimed) != 1 || e.Wait == 0 || e.Wait > per {
		t.Errorf("claimed %d, and is to wait %s", len(e.Claimed), e.Wait)
	}
}
