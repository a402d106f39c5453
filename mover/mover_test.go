package mover_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
)

func TestMain(m *testing.M) { testredis.Main(m) }

func open(t *testing.T) *jobs.Client {
	t.Helper()
	t.Parallel()
	return testkit.Open(t, testredis.URL(t), jobs.Config{Timeout: time.Minute})
}

// start runs a mover, and returns its events and a function that stops it.
func start(t *testing.T, c *jobs.Client, cfg mover.Config) (<-chan jobs.Event, func()) {
	t.Helper()
	events := make(chan jobs.Event, 10_000)
	cfg.OnEvent = func(e jobs.Event) { events <- e }
	return events, testkit.Background(t, func(ctx context.Context) error { return mover.Run(ctx, c, cfg) })
}

func await(t *testing.T, events <-chan jobs.Event, what jobs.EventType) jobs.Event {
	t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case e := <-events:
			if e.Type == what {
				return e
			}
		case <-timeout:
			t.Fatalf("no event %s", what)
		}
	}
}

func schedule(t *testing.T, c *jobs.Client, queue string, n int, in time.Duration) {
	t.Helper()
	requests := make([]jobs.Request, n)
	for i := range requests {
		requests[i] = jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: "k"}, Payload: []byte(strconv.Itoa(i)), In: in}
	}
	if _, err := c.Schedule(t.Context(), requests...); err != nil {
		t.Fatal(err)
	}
}

func awaitQueue(t *testing.T, c *jobs.Client, name string, cond func(admin.Queue) bool) {
	t.Helper()
	testredis.Eventually(t, "the queue "+name, func() bool {
		q, err := admin.New(c).Queue(t.Context(), name)
		return err == nil && cond(q)
	})
}

// claim takes jobs as a pool that never renews its lease.
func claim(t *testing.T, c *jobs.Client, ask store.ExchangeRequest, lease time.Duration) (*store.Member, []store.Delivery) {
	t.Helper()
	m := hidden.Open(c).Store.Queue("q").Join("gone", lease, store.Profile{Concurrency: ask.Want})
	e, err := m.Exchange(t.Context(), ask)
	if err != nil || len(e.Claimed) != ask.Want {
		t.Fatalf("claimed %d, %v", len(e.Claimed), err)
	}
	return m, e.Claimed
}

func TestMovesWhatIsDueInEveryQueue(t *testing.T) {
	c := open(t)
	schedule(t, c, "before", 1500, 50*time.Millisecond)
	schedule(t, c, "before", 3, time.Hour)
	events, _ := start(t, c, mover.Config{})
	await(t, events, jobs.EventLeading)
	schedule(t, c, "after", 2, 50*time.Millisecond)
	awaitQueue(t, c, "before", func(q admin.Queue) bool { return q.Ready == 1500 && q.Scheduled == 3 })
	awaitQueue(t, c, "after", func(q admin.Queue) bool { return q.Ready == 2 })
}

func TestAnEarlierJobWakesTheMover(t *testing.T) {
	c := open(t)
	heard := make(chan string, 100)
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	schedule(t, c, "q", 1, time.Hour)
	watching.Go(func() { hidden.Open(c).Store.WatchMovers(t.Context(), func(queue string, _ bool) { heard <- queue }) })
	<-heard // subscribed
	schedule(t, c, "q", 1, time.Second)
	for queue := range heard {
		if queue == "q" {
			return
		}
	}
}

func TestAStopHandsOver(t *testing.T) {
	c := open(t)
	first, stop := start(t, c, mover.Config{Lease: time.Hour})
	await(t, first, jobs.EventLeading)
	second, _ := start(t, c, mover.Config{Lease: time.Hour})
	stop()
	e := await(t, second, jobs.EventLeading)
	if id, err := admin.New(c).Leader(t.Context()); id != e.Worker || err != nil {
		t.Errorf("the leader is %q, %v; want %q", id, err, e.Worker)
	}
}

func TestRecoversUntilTheFifthCrash(t *testing.T) {
	c := open(t)
	schedule(t, c, "q", 1, 0)
	events, _ := start(t, c, mover.Config{Lease: time.Second})
	for range 4 {
		claim(t, c, store.ExchangeRequest{Want: 1, Suspect: true}, 10*time.Millisecond)
		await(t, events, jobs.EventRecovered)
	}
	claim(t, c, store.ExchangeRequest{Want: 1, Suspect: true}, 10*time.Millisecond)
	job, _, err := c.Get(t.Context(), await(t, events, jobs.EventDead).Ref)
	if err != nil || job.Cause != jobs.CauseCrashes || job.Crashes != 5 || job.Attempts != 0 || job.Error == "" {
		t.Errorf("job = %+v, %v", job, err)
	}
}

func TestTrimsDeadJobsAndHistory(t *testing.T) {
	c := open(t)
	schedule(t, c, "q", 30, 0)
	m, claimed := claim(t, c, store.ExchangeRequest{Want: 30}, time.Hour)
	for i := range claimed {
		ack := &store.Ack{Of: &claimed[i], Outcome: record.Dead, Cause: record.Permanent}
		if _, err := m.Exchange(t.Context(), store.ExchangeRequest{Acks: []*store.Ack{ack}}); err != nil {
			t.Fatal(err)
		}
	}
	outcomes := func() (n int) {
		for _, err := range c.History(t.Context(), jobs.Ref{Queue: "q"}) {
			n++
			if err != nil {
				t.Fatal(err)
			}
		}
		return n
	}

	events, stop := start(t, c, mover.Config{KeepDead: 10, KeepHistory: 7})
	if e := await(t, events, jobs.EventTrimmed); e.Count != 20 || outcomes() != 7 {
		t.Errorf("trimmed %d, and %d outcomes are left; want 20 and 7", e.Count, outcomes())
	}
	stop()
	start(t, c, mover.Config{KeepDeadFor: time.Millisecond, KeepHistoryFor: time.Millisecond})
	awaitQueue(t, c, "q", func(q admin.Queue) bool {
		return q.Dead == 0 && q.Ready == 0 && q.Totals[jobs.EventTrimmed] == 30 && outcomes() == 0
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	c := open(t)
	for _, cfg := range []mover.Config{{Lease: time.Millisecond}, {KeepDead: -1}} {
		if err := mover.Run(t.Context(), c, cfg); !errors.Is(err, jobs.ErrInvalid) {
			t.Errorf("%+v: error = %v", cfg, err)
		}
	}
}

func TestRetentionHoldsUntilItIsGivenAgain(t *testing.T) {
	c := open(t)
	s := hidden.Open(c).Store
	_, stop := start(t, c, mover.Config{KeepDead: 3})
	testredis.Eventually(t, "it is stored", func() bool { r, _ := s.Retention(t.Context()); return r.Dead == 3 })
	stop()

	var dead []store.Job
	for i := range 6 {
		dead = append(dead, store.Job{ID: record.ID{Kind: "k", Key: strconv.Itoa(i)}, Dead: true})
		dead[i].Cause = record.Permanent
	}
	dead[0].Died = time.Now().AddDate(0, 0, -31) // as an import has it, so that its time counts from now
	_, err := s.Queue("q").Schedule(t.Context(), dead)
	testkit.Must(t, err)
	events, _ := start(t, c, mover.Config{})
	e := await(t, events, jobs.EventTrimmed)
	if _, found, err := c.Get(t.Context(), jobs.Ref{Queue: "q", Kind: "k", Key: "0"}); e.Count != 2 || !found {
		t.Errorf("trimmed %d, want 2; the imported job is there: %t, %v", e.Count, found, err)
	}
}
