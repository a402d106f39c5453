package jobs_test

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

const (
	maxMemory = 10 << 20
	// mostMemory allows for the margin of a tenth, for the jobs that were running, and for the connections' buffers.
	mostMemory = maxMemory + maxMemory/10 + 1<<20
	manyJobs   = 5000
)

// fillPastTheLimit runs jobs that would leave 40 MB in a Redis that has room for 10.
func fillPastTheLimit(t *testing.T, handle func(ctx context.Context, key, large string) error) (f *fixture, server *testredis.Server, receipts []jobs.Receipt) {
	t.Parallel()
	server = testredis.Start(t, "--maxmemory", strconv.Itoa(maxMemory))
	f = open(t, server.URL(), jobs.Config{Timeout: patience})
	receipts = must(note.ScheduleMany(f.ctx, f.c, make([]jobs.Entry[string], manyJobs)))
	var r jobs.Registry
	note.Handle(&r, func(ctx context.Context, j *jobs.Job[string]) error {
		return handle(ctx, j.Key, strings.Repeat("x", 8000))
	})
	f.work(&r, pool.Config{WithMover: true})
	return f, server, receipts
}

func checkMemory(t *testing.T, server *testredis.Server) {
	t.Helper()
	info, _ := redis.String(server.Do(t, "INFO", "memory"), nil)
	if used := must(strconv.Atoi(regexp.MustCompile(`used_memory:(\d+)`).FindStringSubmatch(info)[1])); used > mostMemory {
		t.Errorf("Redis uses %d bytes, want at most %d", used, mostMemory)
	}
}

func TestResultsStayWithinAMarginOverTheLimitOfMemory(t *testing.T) {
	f, server, receipts := fillPastTheLimit(t, func(ctx context.Context, _, large string) error { return jobs.SetResult(ctx, large) })
	testredis.Eventually(t, "all are done", func() bool { return f.queue().Totals[jobs.EventDone] == manyJobs })
	checkMemory(t, server)
	f.wantResult(receipts[0], strings.Repeat("x", 8000), nil)
	// Jobs that end free some memory, so a late result may still have found room.
	if !slices.ContainsFunc(receipts[manyJobs-100:], func(r jobs.Receipt) bool {
		_, err := jobs.Await[string](f.ctx, f.c, r)
		return errors.Is(err, jobs.ErrOutcomeGone)
	}) {
		t.Error("none of the last results is reported as gone")
	}
}

func TestWhatJobsSaveStaysWithinAMarginOverTheLimitOfMemory(t *testing.T) {
	t.Parallel()
	for _, what := range []string{"steps", "successors", "errors"} {
		t.Run(what, func(t *testing.T) {
			var worked sync.Map
			work := func(key string) {
				if _, twice := worked.LoadOrStore(key, true); twice {
					t.Errorf("the work of %s is done twice", key)
				}
			}
			f, server, _ := fillPastTheLimit(t, func(ctx context.Context, key, large string) error {
				switch what {
				case "steps":
					_, err := jobs.Step(ctx, "charge", func(context.Context) (string, error) { work(key); return large, nil })
					return errors.Join(err, jobs.Sleep(ctx, "rest", time.Hour))
				case "successors":
					work(key)
					return (&jobs.Job[string]{}).Again(time.Hour, large)
				default:
					work(key)
					return jobs.RetryAfter(time.Hour, errors.New(large))
				}
			})
			testredis.Eventually(t, "the queue is held", func() bool { q := f.queue(); return q.Limited && q.Processing == 0 })
			checkMemory(t, server)
			server.Do(t, "CONFIG", "SET", "maxmemory", 0)
			testredis.Eventually(t, "all have run", func() bool { return f.count(jobs.Scheduled) == manyJobs })
		})
	}
}
