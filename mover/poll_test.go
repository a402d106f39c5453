package mover

import (
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/store"
)

func TestALeaseThatIsNearlyOverIsSweptAtItsEnd(t *testing.T) {
	now := time.Now()
	for left, isSwept := range map[time.Duration]bool{-time.Second: true, 700 * time.Millisecond: true, 7 * time.Second: false} {
		over := &term{mover: &mover{lease: 3 * time.Second}, over: true} // it starts no task
		q := &queueTasks{term: over, moves: &task{term: over}, crons: &task{term: over}, sweeps: &task{term: over}}
		q.lastPoll = &store.QueuePoll{LeaseOver: now.Add(left), AnyRunning: true}
		q.startTasks(now, false)
		if q.sweeps.at.Equal(now.Add(left)) != isSwept || q.jobsMayBeStuck.Load() != isSwept {
			t.Errorf("with %s left, the sweep is at %v", left, q.sweeps.at)
		}
	}
}
