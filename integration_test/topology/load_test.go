package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/containers"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestMain(m *testing.M) { containers.Main(m) }

func open(t *testing.T, url string, cfg jobs.Config) *jobs.Client {
	t.Helper()
	cfg.Namespace = cmp.Or(cfg.Namespace, "dueq")
	return testkit.Open(t, url, cfg)
}

// A load is a producer for each queue, and two pools with movers.
type load struct {
	t             *testing.T
	stopProducers func()

	mu        sync.Mutex
	confirmed map[jobs.Ref]bool
	runs      map[jobs.Ref]int
	progress  map[string]int // by queue: the highest number that has run
	scheduled atomic.Int64
}

func startLoad(t *testing.T, url string, cfg jobs.Config, queues ...string) *load {
	t.Helper()
	l := &load{t: t, confirmed: map[jobs.Ref]bool{}, runs: map[jobs.Ref]int{}, progress: map[string]int{}}
	producer, workers := open(t, url, cfg), []*jobs.Client{open(t, url, jobs.Config{}), open(t, url, jobs.Config{})}
	producing, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	var (
		producers, pools sync.WaitGroup
		r                jobs.Registry
	)
	for _, queue := range queues {
		kind := jobs.Define[int]("count", jobs.Queue(queue))
		l.progress[queue] = 0
		kind.Handle(&r, l.handle)
		producers.Go(func() { l.produce(producing, producer, kind) })
	}
	for _, c := range workers {
		pools.Go(func() {
			if err := pool.Run(t.Context(), c, &r, pool.Config{WithMover: true, DrainTimeout: time.Second}); err != nil {
				t.Error(err)
			}
		})
	}
	l.stopProducers = func() { stop(); producers.Wait() }
	t.Cleanup(func() { l.stopProducers(); pools.Wait() })
	l.awaitProgress()
	return l
}

func (l *load) produce(ctx context.Context, c *jobs.Client, kind jobs.Kind[int]) {
	for ctx.Err() == nil {
		n := int(l.scheduled.Add(1))
		call, cancel := context.WithTimeout(ctx, 5*time.Second)
		receipt, err := kind.ScheduleIn(call, c, time.Duration(n%3)*100*time.Millisecond, n, jobs.Key(fmt.Sprint(n)))
		cancel()
		switch {
		case err == nil && receipt.Status == jobs.Created:
			l.mu.Lock()
			l.confirmed[receipt.Ref] = true
			l.mu.Unlock()
		case !errors.Is(err, jobs.ErrNotStored) && !errors.Is(err, jobs.ErrOutcomeUnknown):
			l.t.Errorf("job %d: %+v, %v", n, receipt, err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (l *load) handle(_ context.Context, j *jobs.Job[int]) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs[j.Ref]++
	l.progress[j.Queue] = max(l.progress[j.Queue], j.Args)
	return nil
}

// awaitProgress waits until every queue has run jobs that were scheduled after the call.
func (l *load) awaitProgress() {
	l.t.Helper()
	after := int(l.scheduled.Load()) + 100
	testredis.Eventually(l.t, "new jobs run in every queue", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, n := range l.progress {
			if n <= after {
				return false
			}
		}
		return true
	})
}

// finish waits until every confirmed job has run, and returns how many ran more than once.
func (l *load) finish() (repeats int) {
	l.t.Helper()
	l.awaitProgress()
	l.stopProducers()
	testredis.Eventually(l.t, "every confirmed job runs", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		repeats = 0
		for ref := range l.confirmed {
			if l.runs[ref] == 0 {
				return false
			}
			repeats += min(l.runs[ref]-1, 1)
		}
		return len(l.confirmed) > 0
	})
	l.t.Logf("%d of %d jobs were confirmed; %d ran more than once", len(l.confirmed), l.scheduled.Load(), repeats)
	return repeats
}
