package mover

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAnOutageGivesPoolsTimeToRenew(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const lease = 10 * time.Second
		c := &heartbeat{period: time.Second, cronGrace: 5 * time.Second}
		ping := func(times int, roundTrip time.Duration) {
			for range times {
				time.Sleep(c.period + roundTrip)
				c.note(false, roundTrip)
			}
		}
		want := func(when string, mayRecover bool) {
			t.Helper()
			if got := c.hadTimeToRenew(lease); got != mayRecover {
				t.Errorf("%s: may recover is %t, want %t", when, got, mayRecover)
			}
		}

		want("before the first ping", false)
		ping(10, 0)
		want("nine seconds after it", false)
		ping(1, 0)
		want("a lease after it", true)

		ping(1, 900*time.Millisecond)
		ping(20, 1500*time.Millisecond)
		want("on a slow link", true)
		ping(1, 0)

		up := c.upFor()
		c.note(true, 0)
		want("after a failed ping", false)
		ping(1, 0)
		want("just after a short outage", false)
		ping(1, 0)
		want("as long again after it", true)
		if c.upFor() < up {
			t.Error("a short outage counts as downtime for recurring jobs")
		}

		time.Sleep(time.Minute)
		want("before the ping that ends a silence", false)
		if c.upFor() != 0 {
			t.Errorf("up for %v in a long silence", c.upFor())
		}
		ping(3, 0)
		c.note(true, 0)
		ping(3, 0)
		want("when a short outage follows a long one", false)
		ping(6, 0)
		want("a lease after the long one", true)

		c.readClock(time.Now(), time.Now())
		ping(1, 0)
		c.readClock(time.Now().Add(-time.Hour), time.Now())
		want("after the clock has gone back", true)
		c.readClock(time.Now(), time.Now())
		want("after it has leapt forward", false)
		ping(10, 0)
		want("a lease after the leap", true)
	})
}
