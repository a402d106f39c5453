package jobs_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func openWithOverdueJobs(t *testing.T, n int) (*jobs.Client, []jobs.Receipt) {
	t.Helper()
	c := testkit.Open(t, testredis.URL(t), jobs.Config{Timeout: time.Minute})
	requests := make([]jobs.Request, n)
	for i := range requests {
		requests[i] = jobs.Request{Ref: jobs.Ref{Kind: "k", Key: fmt.Sprint(i)}, At: time.Now().Add(time.Duration(i-n) * time.Minute)}
	}
	receipts, err := c.Schedule(t.Context(), requests...)
	if err != nil {
		t.Fatal(err)
	}
	return c, receipts
}

func TestLatenessIsTrueBehindStaleTickets(t *testing.T) {
	t.Parallel()
	c, receipts := openWithOverdueJobs(t, 1300)
	cancelled := 0
	for _, oldest := range []int{150, 1200} {
		for ; cancelled < oldest; cancelled++ {
			if _, err := c.Cancel(t.Context(), receipts[cancelled].Ref); err != nil {
				t.Fatal(err)
			}
		}
		q, err := admin.New(c).Queue(t.Context(), "")
		if want := q.Now.Sub(receipts[oldest].Due); err != nil || float64(q.Late) != want.Seconds() {
			t.Errorf("after %d cancels the queue is %v late, want %v: %v", oldest, q.Late, want, err)
		}
	}
}

func TestTheOldestRunningJobIsFoundAmongManyPools(t *testing.T) {
	t.Parallel()
	c, _ := openWithOverdueJobs(t, 1)
	q := hidden.Open(c).Store.Queue(jobs.DefaultQueue)
	const pools = 250
	for i := range pools {
		// The pool with the job has the longest lease, and so is read last.
		request := store.ExchangeRequest{Want: i / (pools - 1)}
		if _, err := q.Join(fmt.Sprint(i), time.Duration(i+1)*time.Hour, store.Profile{Concurrency: 1}).Exchange(t.Context(), request); err != nil {
			t.Fatal(err)
		}
	}
	testredis.Eventually(t, "a running job's age", func() bool {
		info, err := admin.New(c).Queue(t.Context(), "")
		return err == nil && info.OldestRunning > 0
	})
}
