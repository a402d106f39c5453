package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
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
		cursor = page.Next
		if cursor == "" {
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
	for _, all := range []jobs.Filter{{State: jobs.Scheduled}, {State: jobs.Scheduled, Queue: jobs.DefaultQueue}} {
		if got, err := f.c.RetryAll(f.ctx, all); got != 0 || !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), "add a filter") {
			t.Errorf("with no filter it retried %d: %v", got, err)
		}
	}
	if got := must(f.c.RetryAll(f.ctx, jobs.Filter{State: jobs.Scheduled, Kind: "*"})); got != 260 {
		t.Errorf("retried %d", got)
	}
	if left := f.list(jobs.Filter{From: due.Add(30 * time.Minute)}, 100, nil); len(left) > 0 {
		t.Errorf("%v were not retried", left)
	}
}

func TestAListingSeeksItsTimes(t *testing.T) {
	f := setup(t)
	testredis.NeedReal(t)
	first, entries := time.Now().Add(time.Hour).Truncate(time.Second), make([]jobs.Entry[string], 30_000)
	for i := range entries {
		entries[i] = jobs.Entry[string]{Key: keyOf(i), At: first.Add(time.Duration(i) * time.Second)}
	}
	must(note.ScheduleMany(f.ctx, f.c, entries))
	for _, from := range []int{0, 29_000} {
		filter := jobs.Filter{State: jobs.Scheduled, From: entries[from].At, To: entries[from+30].At}
		if page := must(f.c.List(f.ctx, filter, "", 50)); len(page.Jobs) != 30 || page.Jobs[0].Key != keyOf(from) || page.Next != "" {
			t.Errorf("from %d: %d jobs, and the cursor %q", from, len(page.Jobs), page.Next)
		}
	}
	for filter, want := range map[jobs.Filter]string{
		{State: jobs.Scheduled, From: first.Add(time.Microsecond)}:           "29999 true",
		{State: jobs.Scheduled, From: entries[29_000].At, KeyPrefix: "k291"}: "100 true",
		{State: jobs.Scheduled, Kind: "note"}:                                "10000 false",
	} {
		if n, whole, err := admin.New(f.c).Count(f.ctx, filter); fmt.Sprint(must(n, err), whole) != want {
			t.Errorf("%+v: counted %d, %t, want %s", filter, n, whole, want)
		}
	}
}

func TestPagingSkipsNoJobOfAQueueThatDrains(t *testing.T) {
	t.Parallel()
	for claimed, next := range map[int]int{3: 10, 10: 10, 14: 14} {
		f := open(t, testredis.URL(t), jobs.Config{})
		f.fill(jobs.Ready, 30)
		page := must(f.c.List(f.ctx, jobs.Filter{State: jobs.Ready}, "", 10))
		f.tamper("RPOP", "ready", claimed)
		page = must(f.c.List(f.ctx, jobs.Filter{State: jobs.Ready}, page.Next, 10))
		if page.Jobs[0].Key != keyOf(next) {
			t.Errorf("after %d claims the second page begins at %s, want %s", claimed, page.Jobs[0].Key, keyOf(next))
		}
	}
}

func TestErrorsAreCountedAmongTheLatest(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Dead, 5)
	f.await(f.queue().Now)
	must(note.Schedule(f.ctx, f.c, ""))
	var r jobs.Registry
	note.Handle(&r, func(context.Context, *jobs.Job[string]) error { return jobs.Permanent(errors.New("new")) })
	f.work(&r, pool.Config{})
	testredis.Eventually(t, "it is dead", func() bool { return f.count(jobs.Dead) == 6 })

	all := must(admin.New(f.c).Errors(f.ctx, "", 0))
	if len(all.Errors) != 2 || all.Errors[0].Error != "Broken …" || all.Errors[0].Dead != 5 || all.Sampled {
		t.Fatalf("%+v", all)
	}
	if some := must(admin.New(f.c).Errors(f.ctx, "", 1)); !some.Sampled || !slices.Contains(some.Errors, all.Errors[1]) {
		t.Errorf("with a limit: %+v", some)
	}
	if n := must(f.c.CancelAll(f.ctx, jobs.Filter{ErrorID: all.Errors[0].ID})); n != 5 {
		t.Errorf("cancelled %d, want 5", n)
	}
}
