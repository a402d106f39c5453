package jobs_test

import (
	"slices"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

var states = []jobs.State{jobs.Scheduled, jobs.Ready, jobs.Processing, jobs.Dead}

// list returns the keys of all pages, and calls between after each.
func (f *fixture) list(filter jobs.Filter, limit int, between func([]jobs.Info)) (keys []string) {
	for cursor := ""; ; {
		page := must(f.c.List(f.ctx, filter, cursor, limit))
		if len(page.Jobs) > limit {
			f.Errorf("a page of %d has %d jobs", limit, len(page.Jobs))
		}
		for _, j := range page.Jobs {
			keys = append(keys, j.Key)
		}
		if cursor = page.Next; cursor == "" {
			return keys
		}
		if between != nil {
			between(page.Jobs)
		}
	}
}

func firstKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = keyOf(i)
	}
	return keys
}

func TestListAndCancelInEveryState(t *testing.T) {
	t.Parallel()
	const n = 230 // more than one read
	for _, state := range states {
		t.Run(string(state), func(t *testing.T) {
			f := setup(t)
			f.fill(state, n)
			for _, listed := range []jobs.State{state, ""} {
				keys := f.list(jobs.Filter{State: listed}, 90, nil)
				if listed != jobs.Scheduled && listed != jobs.Ready {
					slices.Sort(keys)
				}
				if !slices.Equal(keys, firstKeys(n)) {
					t.Errorf("state %q lists %v", listed, keys)
				}
			}
			soon, failed := time.Now().Add(2*time.Hour), map[jobs.State]int{jobs.Dead: 10}[state]
			for filter, want := range map[jobs.Filter]int{
				{State: state, KeyPrefix: "k02", Kind: "n*e", To: soon}: 30,
				{State: state, Kind: "not"}:                             0,
				{State: state, From: soon}:                              0,
				{State: state, Error: "bROKEN k001"}:                    failed,
			} {
				if listed, all := len(f.list(filter, 20, nil)), len(collect(f.c.All(f.ctx, filter))); listed != want || all != want {
					t.Errorf("%+v: List has %d and All %d, want %d", filter, listed, all, want)
				}
			}
			for j, err := range f.c.All(f.ctx, jobs.Filter{State: state}) {
				if err != nil || j.State != state {
					t.Errorf("All began with %+v, %v", j, err)
				}
				break // the runtime panics if the sequence goes on
			}
			if got := must(f.c.CancelAll(f.ctx, jobs.Filter{State: state}, jobs.DryRun())); got != n || f.count(state) != n {
				t.Errorf("a dry run counts %d and leaves %d", got, f.count(state))
			}
			if got := must(f.c.CancelAll(f.ctx, jobs.Filter{State: state, KeyPrefix: "k000"})); got != 10 {
				t.Errorf("cancelled %d of 10", got)
			}
			if got := must(f.c.CancelAll(f.ctx, jobs.Filter{State: state})); got != n-10 || f.count(state) != 0 {
				t.Errorf("cancelled %d and left %d", got, f.count(state))
			}
		})
	}
}

func TestCancellingBetweenPagesSkipsNothing(t *testing.T) {
	t.Parallel()
	for _, state := range []jobs.State{jobs.Scheduled, jobs.Ready} {
		t.Run(string(state), func(t *testing.T) {
			f := setup(t)
			f.fill(state, 250) // all with one due time
			keys := f.list(jobs.Filter{State: state}, 40, func(page []jobs.Info) {
				must(f.c.Cancel(f.ctx, page[0].Ref))
				must(f.c.Cancel(f.ctx, page[len(page)-1].Ref))
			})
			if !slices.Equal(keys, firstKeys(250)) {
				t.Errorf("listed %v", keys)
			}
		})
	}
}

func TestRetryAll(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Dead, 230)
	if got := must(f.c.RetryAll(f.ctx, jobs.Filter{Error: "k01"}, jobs.DryRun())); got != 100 || f.count(jobs.Dead) != 230 {
		t.Errorf("a dry run counts %d: %+v", got, f.queue())
	}
	if got := must(f.c.RetryAll(f.ctx, jobs.Filter{})); got != 230 || f.count(jobs.Ready) != 230 || f.get(keyOf(0)).Attempts != 0 {
		t.Errorf("retried %d: %+v", got, f.queue())
	}
}

func TestRetryAllReachesJobsBehindOverdueOnes(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Scheduled, 10)
	due := must(note.ScheduleMany(f.ctx, f.c, slices.Repeat([]jobs.Entry[string]{{In: 20 * time.Millisecond}}, 250)))[0].Due
	f.await(due)
	if got := must(f.c.RetryAll(f.ctx, jobs.Filter{State: jobs.Scheduled})); got != 260 {
		t.Errorf("retried %d", got)
	}
	if left := f.list(jobs.Filter{From: due.Add(30 * time.Minute)}, 100, nil); len(left) > 0 {
		t.Errorf("%v were not retried", left)
	}
}
