package pool_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestAHandlerThatIgnoresItsTimeoutKeepsItsJobAndItsPlace(t *testing.T) {
	for name, outcome := range map[string]error{"succeeds": nil, "fails": errors.New("no")} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			var (
				release = make(chan struct{})
				mu      sync.Mutex
				started []string
			)
			closeOrder.Handle(&s.registry, func(_ context.Context, j *jobs.Job[order]) error {
				mu.Lock()
				started = append(started, j.Key)
				mu.Unlock()
				if j.Key == "paid" && j.Attempt == 1 {
					<-release
					return outcome
				}
				return nil
			})
			s.schedule("paid", 0, jobs.Group("1042"), jobs.Ordered())
			s.schedule("refunded", 0, jobs.Group("1042"), jobs.Ordered())
			s.start(pool.Config{WithMover: true, Concurrency: 1, Timeout: 200 * time.Millisecond, MinBackoff: time.Millisecond, Lease: time.Second})
			s.await(jobs.EventUnhealthy, 1)
			s.diagnoses(jobs.SeverityProblem, `the handler of "order.close" "paid" has run for`)
			s.schedule("other", 0) // which shows that the one worker is free
			s.await(jobs.EventDone, 1)
			if job := s.get("paid"); job.State != jobs.Processing || len(s.heard(jobs.EventFailed)) > 0 {
				t.Errorf("job = %+v", job)
			}

			close(release)
			s.await(jobs.EventHealthy, 1)
			s.await(jobs.EventDone, 3)
			want := []string{"paid", "other", "refunded"}
			if outcome != nil {
				want = slices.Insert(want, 2, "paid")
			}
			if !slices.Equal(started, want) {
				t.Errorf("started %q, want %q", started, want)
			}
		})
	}
}
