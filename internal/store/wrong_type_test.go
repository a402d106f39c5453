package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// The fast paths check no types. So each key in turn is replaced while they are in use, and then put back.
func TestAKeyOfTheWrongTypeLosesNothingOnAFastPath(t *testing.T) {
	t.Parallel()
	names := []string{"processing:pool:0"}
	for _, k := range allKeys {
		names = append(names, k.name)
	}
	for _, name := range names {
		for _, want := range []int{0, 2} {
			t.Run(fmt.Sprint(name, " while claiming ", want), func(t *testing.T) {
				t.Parallel()
				breakAndMend(t, name, want)
			})
		}
	}
}

func breakAndMend(t *testing.T, name string, want int) {
	ctx, q := t.Context(), openQueue(t, testredis.Namespace(t))
	job := func(key string, when When) Job { return Job{ID: record.ID{Kind: "k", Key: key}, When: when} }
	m := q.Join("pool", time.Hour, Profile{Concurrency: 5})
	ran := map[string]int{}
	var acks []*Ack
	exchange := func(want int) (ExchangeResult, error) {
		result, err := m.Exchange(ctx, ExchangeRequest{Acks: acks, Want: want})
		if err == nil {
			acks = nil
		}
		for i := range result.Claimed {
			ran[result.Claimed[i].Key]++
			acks = append(acks, &Ack{Of: &result.Claimed[i], Outcome: record.Done})
		}
		return result, err
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	// The first claim fills the first list, so the one under test is the empty one.
	m.lengths[0]++
	accepted := []string{"running", "popped", "ready", "due"}
	schedule(t, q, job("running", When{}), job("popped", When{}), job("ready", When{}))
	_, err := exchange(1)
	check(err)
	m.lengths[0]--
	testredis.Do(t, q.void, "RPOPLPUSH", q.key(readyKey), q.key(processingKey))
	schedule(t, q, job("due", When{In: time.Millisecond}), job("to cancel", When{In: time.Hour}))

	key, saved := q.prefix+name, q.prefix+"saved"
	existed, _ := redis.Bool(testredis.Do(t, key, "EXISTS", key), nil)
	if existed {
		testredis.Do(t, key, "RENAME", key, saved)
	}
	testredis.Do(t, key, "SET", key, "a stranger's")

	failed := func(err error) bool {
		t.Helper()
		if err != nil && !strings.Contains(err.Error(), key+" is a string") {
			t.Errorf("the error does not name the key: %v", err)
		}
		return err != nil
	}
	_, err = exchange(want)
	failed(err)
	_, _, err = q.Move(ctx)
	failed(err)
	for key, when := range map[string]When{"new now": {}, "new soon": {In: time.Millisecond}} {
		if _, err := q.Schedule(ctx, []Job{job(key, when)}); !failed(err) {
			accepted = append(accepted, key)
		}
		if _, err := q.Schedule(ctx, []Job{job(key+" 1", when), job(key+" 2", when)}); !failed(err) {
			accepted = append(accepted, key+" 1", key+" 2")
		}
	}
	toCancel := []Target{{ID: record.ID{Kind: "k", Key: "to cancel"}}}
	_, err = q.Cancel(ctx, toCancel, false)
	cancelled := !failed(err)

	if got, _ := redis.String(testredis.Do(t, key, "GET", key), nil); got != "a stranger's" {
		t.Errorf("the stranger's key is now %q", got)
	}
	testredis.Do(t, key, "DEL", key)
	if existed {
		testredis.Do(t, key, "RENAME", saved, key)
	}

	was, err := q.Cancel(ctx, toCancel, false)
	check(err)
	if (was[0] == "") != cancelled {
		t.Errorf("cancelled: %t, and a second cancel finds it %q", cancelled, was[0])
	}
	testredis.Eventually(t, "the queue is empty", func() bool {
		_, _, err := q.Move(ctx)
		check(err)
		_, err = exchange(5)
		check(err)
		s, err := q.Stats(ctx)
		check(err)
		return s.Scheduled+s.Ready+s.Processing == 0
	})
	for key, n := range ran {
		if n != 1 || !slices.Contains(accepted, key) {
			t.Errorf("%q ran %d times", key, n)
		}
	}
	if len(ran) != len(accepted) {
		t.Errorf("ran %v, want %q", ran, accepted)
	}
}
