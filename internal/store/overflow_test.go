package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// smallTagged returns jobs that are so small that only their number ends a batch, with the most tags.
func smallTagged(n int) (jobs []Job) {
	for i := range n {
		j := Job{ID: record.ID{Kind: "k", Key: fmt.Sprint(i)}}
		j.Tags = []string{"1", "2", "3", "4", "5", "6", "7", "8"}
		jobs = append(jobs, j)
	}
	return jobs
}

// claimAll has a pool claim until nothing more is ready, and returns what it got.
func claimAll(t *testing.T, m *Member) (claimed []Delivery) {
	t.Helper()
	for more := true; more; {
		result, err := m.Exchange(t.Context(), ExchangeRequest{Want: MaxClaim})
		if err != nil {
			t.Fatal(err)
		}
		claimed, more = append(claimed, result.Claimed...), result.More
	}
	return claimed
}

func TestAFullBatchWithTheMostTagsIsStoredAndRecovered(t *testing.T) {
	s := newStage(t)
	testredis.NeedReal(t)
	schedule(t, s.q, smallTagged(maxBatch)...)
	if n := len(claimAll(t, s.q.Join("killed", time.Hour, Profile{Concurrency: maxBatch}))); n != maxBatch {
		t.Fatalf("%d jobs started, want %d", n, maxBatch)
	}
	testredis.Do(t, s.q.void, "ZADD", s.q.key(leasesKey), 1, "killed")
	if _, err := s.q.Recover(t.Context(), "killed"); err != nil {
		t.Fatal(err)
	}
	if n := len(claimAll(t, s.q.Join("next", time.Hour, Profile{Concurrency: maxBatch}))); n != maxBatch {
		t.Errorf("%d jobs were recovered, want %d", n, maxBatch)
	}
}

func TestPlainJobsRunAmongExpiredOnesWithTags(t *testing.T) {
	s := newStage(t)
	testredis.NeedReal(t)
	jobs := smallTagged(5005)
	for i := range jobs {
		jobs[i].StartBy = longPast
		if i%1001 == 500 {
			jobs[i].Record = record.Record{}
		}
	}
	schedule(t, s.q, jobs...)
	if n := len(claimAll(t, s.q.Join("pool", time.Hour, Profile{Concurrency: maxBatch}))); n != 5 {
		t.Errorf("%d jobs started, want the 5 plain ones", n)
	}
}
