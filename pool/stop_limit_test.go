package pool

import (
	"testing"
	"time"
)

// The other pools sleep while this one waits for the next token, and a drain can be long.
func TestAPoolThatStopsGivesUpWaitingForATokenAtOnce(t *testing.T) {
	t.Parallel()
	asked, now := make(chan struct{}), time.Now()
	close(asked)
	f := &feeder{pool: &pool{cfg: Config{DrainTimeout: time.Minute}}}
	f.workers.busy, f.backlog.limitedFor, f.calls.renewAt = 1, time.Millisecond, now.Add(maxRenewEvery)
	f.stop.asked = asked
	if f.advanceStop(now) || f.calls.renewAt.After(now) {
		t.Errorf("its next exchange is in %s", f.calls.renewAt.Sub(now))
	}
}
