package mover_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/embedded"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
)

func TestALeaseThatLiesAnHourAheadEnds(t *testing.T) {
	c := open(t)
	schedule(t, c, "q", 1, 0)
	claim(t, c, store.ExchangeRequest{Want: 1}, 200*time.Millisecond)
	read(t, c, "ZADD", "q", "leases", time.Now().Add(time.Hour).UnixMilli(), "gone")
	events, _ := start(t, c, mover.Config{})
	await(t, events, jobs.EventRecovered)
}

func TestTicksThatLieAnHourAheadGoOn(t *testing.T) {
	c := open(t)
	ahead := time.Now().Add(time.Hour).Truncate(time.Second)
	for name, spec := range map[string]string{"wall": "* * * * * *", "every": "@every 2s"} {
		setCron(t, c, jobs.Cron{Name: name, Spec: spec})
		write(t, c, "ZADD", "ticks", ahead.UnixMilli(), name)
	}
	// This one has fired within the hour that comes again, and must not a second time.
	soon := time.Now().UTC().Add(30 * time.Minute).Truncate(time.Minute)
	setCron(t, c, jobs.Cron{Name: "daily", Spec: fmt.Sprintf("%d %d * * *", soon.Minute(), soon.Hour())})
	tomorrow := soon.Add(24 * time.Hour).UnixMilli()
	write(t, c, "ZADD", "ticks", tomorrow, "daily")

	start(t, c, mover.Config{})
	testredis.Eventually(t, "both to fire", func() bool { return len(fired(t, c, "wall")) > 0 && len(fired(t, c, "every")) > 0 })
	if due := fired(t, c, "every")[0].Due; ahead.Sub(due)%(2*time.Second) != 0 {
		t.Errorf("the series of %s has a tick at %s", ahead, due)
	}
	if got := read(t, c, "ZSCORE", "default", "ticks", "daily"); got != tomorrow {
		t.Errorf("the daily tick is now %s", time.UnixMilli(got))
	}
}

// To a recurring job, a clock that leaps and data from an old snapshot look the same.
func TestTicksThatTurnUpInThePastAreMissed(t *testing.T) {
	c := open(t)
	start(t, c, mover.Config{Lease: 300 * time.Millisecond})
	first := setCron(t, c, jobs.Cron{Name: "beat", Spec: "@every 1s", SkipMissed: true}).Next[0]
	testredis.Eventually(t, "five ticks", func() bool { return len(fired(t, c, "beat")) >= 5 })
	setCron(t, c, jobs.Cron{Name: "restored", Spec: "@every 1s", SkipMissed: true})
	write(t, c, "ZADD", "ticks", first.UnixMilli(), "restored")
	testredis.Eventually(t, "two more", func() bool { return len(fired(t, c, "beat")) >= 7 })
	if got := fired(t, c, "restored"); len(got) > 0 && got[0].Due.Before(first.Add(2*time.Second)) {
		t.Errorf("the tick of %s was fired, though the mover had seen none due since", got[0].Due)
	}
}

func TestAfterTheClockLeapsPoolsGetTimeToRenew(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	server, err := embedded.Start() // the one server whose clock a test can set
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	c := testkit.Open(t, server.URL(), jobs.Config{Timeout: time.Minute})

	// The first recovery shows that the time given after the mover's start is over.
	events, _ := start(t, c, mover.Config{Lease: 600 * time.Millisecond})
	schedule(t, c, "q", 1, 0)
	claim(t, c, store.ExchangeRequest{Want: 1}, lease)
	await(t, events, jobs.EventRecovered)

	claim(t, c, store.ExchangeRequest{Want: 1}, lease)
	leapt := time.Now()
	server.SetTime(leapt.Add(time.Hour))
	await(t, events, jobs.EventRecovered)
	if waited := time.Since(leapt); waited < lease {
		t.Errorf("the job was taken %v after the leap, want a lease of %v", waited, lease)
	}
}
