package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

// occupy runs a pool whose handlers last until the test ends.
func (f *fixture) occupy(cfg pool.Config) {
	var r jobs.Registry
	note.Handle(&r, func(context.Context, *jobs.Job[string]) error { <-f.ctx.Done(); return nil })
	f.work(&r, cfg)
}

func TestQueuesSaysOfEachWhatQueueDoes(t *testing.T) {
	testredis.NeedReal(t) // the embedded server answers twice to an XLEN of the wrong type
	f := setup(t)
	f.fill(jobs.Dead, 2)
	must(f.c.Schedule(f.ctx, jobs.Request{Ref: jobs.Ref{Queue: "used", Kind: "note", Key: "k"}}))
	must(f.c.Cancel(f.ctx, jobs.Ref{Queue: "used", Kind: "note", Key: "k"}))
	must(0, f.c.Pause(f.ctx, "paused"))
	must(0, f.c.SetConcurrency(f.ctx, "served", 3))
	must(0, f.c.Pause(f.ctx, "broken"))
	key := f.namespace + ":{broken}:history"
	testredis.Do(t, key, "SET", key, "not a stream")
	f.occupy(pool.Config{Queues: []string{"served"}})
	testredis.Eventually(t, "the pool has joined", func() bool { return must(admin.New(f.c).Queue(f.ctx, "served")).Workers == 1 })

	all := must(admin.New(f.c).Queues(f.ctx))
	for _, got := range all {
		want, _ := admin.New(f.c).Queue(f.ctx, got.Name)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(got, "Now", "Err"), cmpopts.IgnoreUnexported(got)); diff != "" || (got.Err != nil) != (got.Name == "broken") {
			t.Errorf("%s: error %v, and (-want +got):\n%s", got.Name, got.Err, diff)
		}
	}
	if len(all) != 5 {
		t.Errorf("got %d queues, want 5", len(all))
	}
}

func TestCronsComeInPagesAndByName(t *testing.T) {
	f := setup(t)
	must(0, f.c.Pause(f.ctx, "between"))
	var want, got []string
	for _, queue := range []string{"a", "c", "d"} {
		for i := range 4 {
			must(f.c.SetCron(f.ctx, jobs.Cron{Name: keyOf(i), Spec: "@daily"}, jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: "k"}}))
			want = append(want, queue+keyOf(i))
		}
	}
	for page := must(admin.New(f.c).Crons(f.ctx, "", 3)); ; page = must(admin.New(f.c).Crons(f.ctx, page.Next, 3)) {
		for _, cron := range page.Crons {
			got = append(got, cron.Job.Queue+cron.Name)
		}
		if len(page.Crons) != 3 {
			t.Fatalf("a page has %d, want 3", len(page.Crons))
		}
		if page.Next == "" {
			break
		}
		// A cursor outlasts the one that it names.
		must(f.c.RemoveCron(f.ctx, page.Crons[2].Job.Queue, page.Crons[2].Name))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := admin.New(f.c).Crons(f.ctx, "nonsense", 3); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("a bad cursor gave %v", err)
	}
	for queue, want := range map[string]bool{"c": true, "between": false} {
		if info, found, err := admin.New(f.c).Cron(f.ctx, queue, keyOf(0)); err != nil || found != want || found && len(info.Next) != 3 {
			t.Errorf("in %s got %+v, %v, %v", queue, info, found, err)
		}
	}
}

func TestSuspectsAreNamed(t *testing.T) {
	f := setup(t)
	f.fill(jobs.Ready, 3)
	q := hidden.Open(f.c).Store.Queue(jobs.DefaultQueue)
	for i := range store.SuspectCrashes {
		id := fmt.Sprint("doomed-", i)
		member := q.Join(id, time.Millisecond, store.Profile{Concurrency: 3})
		must(member.Exchange(f.ctx, store.ExchangeRequest{Want: 3}))
		testredis.Eventually(t, "its jobs are recovered", func() bool { return len(must(admin.New(f.c).Recover(f.ctx, false))) > 0 })
	}
	f.occupy(pool.Config{})
	testredis.Eventually(t, "one suspect runs", func() bool { return f.queue().Processing == 1 })
	if got := f.queue().Suspects; got != 2 {
		t.Errorf("got %d suspects, want 2", got)
	}
	if d := f.finds("late", jobs.SeverityProblem, "2 suspects"); strings.Contains(d.Remedy, "raise") {
		t.Errorf("the remedy is %q", d.Remedy)
	}
	waiting := must(f.c.List(f.ctx, jobs.Filter{State: jobs.Ready}, "", 1)).Jobs[0]
	if why := must(f.c.Find(f.ctx, waiting.Key)).Jobs[0].Why; !strings.Contains(why, "suspect") {
		t.Errorf("Find says %q", why)
	}
}

func TestALimitIsBlamedOnlyWhileItHolds(t *testing.T) {
	for name, c := range map[string]struct {
		rate                 jobs.Rate
		concurrency, workers int
		limited              bool
	}{
		"a low rate":         {rate: jobs.Rate{Starts: 1, Per: time.Hour}, workers: 5, limited: true},
		"a high rate":        {rate: jobs.Rate{Starts: 1000, Per: time.Second}, workers: 1},
		"a low concurrency":  {concurrency: 1, workers: 5, limited: true},
		"a high concurrency": {concurrency: 5, workers: 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			must(0, f.c.SetRate(f.ctx, "", c.rate))
			must(0, f.c.SetConcurrency(f.ctx, "", c.concurrency))
			f.fill(jobs.Ready, 3)
			f.occupy(pool.Config{Concurrency: c.workers})
			testredis.Eventually(t, "one job runs", func() bool { return f.queue().Processing == 1 })
			if got := f.queue().Limited; got != c.limited {
				t.Errorf("Limited is %v", got)
			}
			if why := must(f.c.Find(f.ctx, keyOf(2))).Jobs[0].Why; strings.Contains(why, "free worker") == c.limited {
				t.Errorf("Find says %q", why)
			}
			if c.limited {
				f.finds("late", jobs.SeverityWarning, "limited")
			} else {
				f.finds("late", jobs.SeverityProblem, "1 processing")
			}
		})
	}
}

func TestFindSaysWhenItIsCutShort(t *testing.T) {
	f := setup(t)
	wantGap := func(text string) {
		t.Helper()
		if gaps := must(f.c.Find(f.ctx, "tick")).Gaps; (len(gaps) == 0) != (text == "") || !strings.Contains(fmt.Sprint(gaps), text) {
			t.Errorf("got the gaps %q, want %q", gaps, text)
		}
	}
	entries := make([]jobs.Entry[string], 101)
	for i := range entries {
		entries[i].Key = "tick@" + keyOf(i)
	}
	must(note.ScheduleMany(f.ctx, f.c, entries[:100]))
	wantGap("")
	must(note.ScheduleMany(f.ctx, f.c, entries[100:]))
	wantGap("more than 100 jobs")
	f.drain(101)
	wantGap("newest 100 outcomes")
}

func TestFindGoesOnWithoutAShard(t *testing.T) {
	t.Parallel()
	group := testredis.StartCluster(t)
	for _, node := range group.Nodes {
		must(node.Do("CONFIG", "SET", "cluster-require-full-coverage", "no"))
		must(node.Do("CONFIG", "SET", "cluster-replica-no-failover", "yes"))
		must(node.Do("CONFIG", "SET", "cluster-node-timeout", "600000")) // or the last shard would stop, for want of a majority
	}
	// A search that waited out this timeout would never end.
	f := open(t, group.URL(), jobs.Config{Timeout: time.Hour})
	const queues = 40
	for i := range queues {
		must(f.c.Schedule(f.ctx, jobs.Request{Ref: jobs.Ref{Queue: keyOf(i), Kind: "note", Key: "1042"}, In: time.Hour}))
	}
	// First a shard without the list of queues goes, and then the one with it.
	shards := slices.Clone(group.Nodes[:3])
	withList := slices.IndexFunc(shards, func(n *redisproc.Node) bool {
		has, _ := redis.Bool(n.Do("EXISTS", f.namespace+":queues"))
		return has
	})
	for _, down := range []int{(withList + 1) % 3, withList} {
		shards[down].Kill()
		found, err := f.c.Find(f.ctx, "1042")
		unread := 0
		for _, gap := range found.Gaps {
			unread += len(slices.DeleteFunc(gap.Queues, func(name string) bool { return name == jobs.DefaultQueue }))
		}
		if err == nil || len(found.Jobs) == 0 || unread == 0 || len(found.Jobs)+unread != queues {
			t.Errorf("found %d jobs, with %d queues unread and the error %v", len(found.Jobs), unread, err)
		}
	}
}
