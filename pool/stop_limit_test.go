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
	f := &feeder{pool: &pool{cfg: Config{DrainTimeout: time.Minute}}, active: 1, heldFor: time.Millisecond, renewAt: now.Add(maxRenewEvery)}
	f.stop.asked = asked
	if f.advanceStop(now) || f.renewAt.After(now) {
		t.Errorf("its next exchange is in %s", f.renewAt.Sub(now))
	}
}
