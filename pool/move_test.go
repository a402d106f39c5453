package pool_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestJobsWithSlackAllRunAndNoneEarly(t *testing.T) {
	s := newShop(t)
	testkit.Must(t, s.client.SetSlack(t.Context(), "", 200*time.Millisecond))
	closeOrder.Handle(&s.registry, func(context.Context, *jobs.Job[order]) error { return nil })
	s.start(pool.Config{WithMover: true})
	for i := range 100 {
		s.schedule(fmt.Sprint(i), time.Duration(100+5*i)*time.Millisecond)
	}
	for _, e := range s.await(jobs.EventDone, 100) {
		if e.Start.Before(e.Due) {
			t.Errorf("%s started %v early", e.Key, e.Due.Sub(e.Start))
		}
	}
}

// The pool beside the mover makes its moves only while no other pool could use the jobs.
func TestThePoolBesideTheMoverLeavesJobsToAnother(t *testing.T) {
	beside := newShop(t)
	other := joinShop(t, beside.namespace)
	for _, s := range []*shop{beside, other} {
		closeOrder.Handle(&s.registry, func(context.Context, *jobs.Job[order]) error { return nil })
	}
	other.start(pool.Config{})
	testredis.Eventually(t, "the other pool has joined", func() bool { return other.queue().Workers == 1 })
	beside.start(pool.Config{WithMover: true})
	for i := 0; len(beside.heard(jobs.EventDone)) < 10 || len(other.heard(jobs.EventDone)) < 10; i++ {
		if i == 500 {
			t.Fatalf("the pool beside the mover ran %d jobs, and the other %d", len(beside.heard(jobs.EventDone)), len(other.heard(jobs.EventDone)))
		}
		beside.schedule(fmt.Sprint(i), 5*time.Millisecond)
		testredis.Eventually(t, "the job has run", func() bool { return len(beside.heard(jobs.EventDone))+len(other.heard(jobs.EventDone)) > i })
	}
}
