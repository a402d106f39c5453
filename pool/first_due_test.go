package pool_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestFirstDueOutlastsRetriesButNotASuccessor(t *testing.T) {
	const steps = 20
	s := newShop(t)
	runs := make(chan *jobs.Job[order], steps+3)
	closeOrder.Handle(&s.registry, func(_ context.Context, j *jobs.Job[order]) error {
		runs <- j
		switch {
		case len(runs) == 1:
			return jobs.Snooze(time.Millisecond)
		case len(runs) == 2:
			return errors.New("not yet")
		case j.Args.Step < steps:
			return j.Again(0, order{Step: j.Args.Step + 1})
		}
		return nil
	})
	s.schedule("1", 0)
	s.start(pool.Config{WithMover: true, MinBackoff: time.Millisecond})
	s.await(jobs.EventDone, 1)
	close(runs)
	last := <-runs
	if !last.FirstDue.Equal(last.Due) {
		t.Errorf("the first run: %+v", last)
	}
	for j := range runs {
		if j.FirstDue.Compare(last.FirstDue) != j.Args.Step-last.Args.Step {
			t.Errorf("%+v follows %+v", j, last)
		}
		last = j
	}
}
