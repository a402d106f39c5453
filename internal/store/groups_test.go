package store

import (
	"slices"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// These are the cases that the model leaves out: time, and a clock that goes back.

// A stage is one queue, on which a test takes each step by hand.
type stage struct {
	*testing.T
	q *Queue
}

var (
	ordered   = record.Settings{Group: "g", Ordered: true}
	debounced = record.Settings{Debounce: &record.Debounce{}}
)

func newStage(t *testing.T) stage {
	t.Parallel()
	return stage{t, openQueue(t, testredis.Namespace(t))}
}

func (s stage) add(key string, when When, e record.Settings) {
	s.Helper()
	schedule(s.T, s.q, Job{ID: record.ID{Kind: "k", Key: key}, When: when, Record: record.Record{Settings: e}})
}

func (s stage) exchange(pool string, acks ...*Ack) []Delivery {
	s.Helper()
	result, err := s.q.Join(pool, time.Hour, Profile{Concurrency: 50}).Exchange(s.Context(), ExchangeRequest{Want: 50, Acks: acks, Renew: true})
	if err != nil {
		s.Fatal(err)
	}
	return result.Claimed
}

func (s stage) starts(want ...string) {
	s.Helper()
	var got []string
	for _, d := range slices.Concat(s.exchange("last"), s.exchange("last")) {
		got = append(got, d.Key)
	}
	if !slices.Equal(got, want) {
		s.Errorf("%q started, want %q", got, want)
	}
}

func TestADelayedJobStaysBehindAReadyOneAfterTheClockHasGoneBack(t *testing.T) {
	s := newStage(t)
	testredis.Do(t, s.q.void, "HSET", s.q.key(metaKey), "last joined", time.Now().Add(time.Hour).UnixMicro())
	s.add("ready", When{}, ordered)
	s.add("delayed", When{In: time.Minute}, ordered)
	s.starts("ready")
}

func TestAFollowUpPastItsDeadlineStillKeepsRunsApart(t *testing.T) {
	s := newStage(t)
	s.add("k", When{}, debounced)
	s.exchange("a")
	schedule(t, s.q, Job{ID: record.ID{Kind: "k", Key: "k"}, Record: record.Record{Settings: record.Settings{Debounce: debounced.Debounce, StartBy: longPast}}})
	s.starts()
	s.add("k", When{}, debounced)
	s.starts()
}

func TestAnOrderedFollowUpHoldsBackItsLineWhileItWaits(t *testing.T) {
	s := newStage(t)
	s.add("k", When{}, debounced)
	s.exchange("a")
	s.add("k", When{}, record.Settings{Group: "g", Ordered: true, Debounce: debounced.Debounce})
	s.add("behind", When{}, record.Settings{Group: "g"})
	s.starts()
}

func TestANewPayloadHasAnotherFirstDueTimeThanOneThatHasRun(t *testing.T) {
	s := newStage(t)
	s.add("k", When{At: longPast}, debounced)
	s.exchange("a")
	if _, err := s.q.takeBack(t.Context(), "a", true); err != nil {
		t.Fatal(err)
	}
	s.add("k", When{}, debounced)
	if got := s.exchange("b")[0].FirstDue(); got.Equal(longPast) {
		t.Errorf("it was first due at %s, as the run before", got)
	}
}
