package pool_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestATotalBoundsAllQueuesAndIsSharedByWeight(t *testing.T) {
	s := newShop(t)
	const total = 14
	var (
		mu      sync.Mutex
		running = map[string]int{}
		release = map[string]chan struct{}{"bulk": make(chan struct{}), "critical": make(chan struct{}), "idle": nil}
	)
	count := func(queue string, change int) {
		mu.Lock()
		defer mu.Unlock()
		running[queue] += change
		if running["bulk"]+running["critical"] > total {
			t.Errorf("%v run, want %d at most", running, total)
		}
	}
	for queue := range release {
		jobs.Define[int]("k", jobs.Queue(queue)).Handle(&s.registry, func(context.Context, *jobs.Job[int]) error {
			count(queue, +1)
			defer count(queue, -1)
			select {
			case <-release[queue]:
			case <-t.Context().Done():
			}
			return nil
		})
	}
	fill := func(queue string) {
		if _, err := jobs.Define[int]("k", jobs.Queue(queue)).ScheduleMany(t.Context(), s.client, make([]jobs.Entry[int], 1000)); err != nil {
			t.Fatal(err)
		}
	}
	runs := func(bulk, critical int) bool {
		mu.Lock()
		defer mu.Unlock()
		return running["bulk"] == bulk && running["critical"] == critical
	}

	s.start(pool.Config{Total: total, Weights: map[string]int{"critical": 6, "idle": 100}})
	fill("bulk")
	testredis.Eventually(t, "one queue has all the workers", func() bool { return runs(total, 0) })
	fill("critical")
	testredis.Eventually(t, "the other has its part", func() bool {
		release["bulk"] <- struct{}{}
		return runs(1, 12) || runs(2, 12)
	})
	close(release["critical"])
	testredis.Eventually(t, "the first has them all again", func() bool { return len(s.heard(jobs.EventDone)) > 1000 && runs(total, 0) })
}

func TestBadTotalsAndWeightsAreRefused(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, succeed)
	for want, cfg := range map[string]pool.Config{
		"the total is -1":    {Total: -1},
		"no total":           {Weights: map[string]int{"default": 2}},
		"check its spelling": {Total: 5, Weights: map[string]int{"orders": 2}},
		"is 0: give 1 to":    {Total: 5, Weights: map[string]int{"default": 0}},
	} {
		if err := pool.Run(t.Context(), s.client, &s.registry, cfg); !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
