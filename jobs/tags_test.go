package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

var tagQueues = []string{"a", "b", "c", "d", "e", "f"}

func anyQueue() string { return tagQueues[rand.N(len(tagQueues))] }

// A member's key is its tag, a slash and a mark for each member that it is still to be followed by.
func member(tag string, followers int) jobs.Request {
	key := fmt.Sprintf("%s/%s%d", tag, strings.Repeat("+", followers), rand.Int())
	return jobs.Request{Ref: jobs.Ref{Queue: anyQueue(), Kind: "member", Key: key}, Settings: jobs.Settings{Tags: []string{tag}}}
}

// changeLeaders starts and stops movers until the test ends.
func (f *fixture) changeLeaders() {
	var movers sync.WaitGroup
	f.Cleanup(movers.Wait)
	for range 2 {
		movers.Go(func() {
			for f.ctx.Err() == nil {
				term, cancel := context.WithTimeout(f.ctx, 30*time.Millisecond+rand.N(200*time.Millisecond))
				must(0, mover.Run(term, f.c, mover.Config{}))
				cancel()
			}
		})
	}
}

// Each tag has chains in which a member adds the next to another shard and ends, which is what one look would miss.
func TestAnAfterJobRunsOnceAndNeverTooSoonOnACluster(t *testing.T) {
	t.Parallel()
	f := open(t, testredis.StartCluster(t).URL(), jobs.Config{Timeout: patience})
	const tags, length = 30, 40
	var (
		r       jobs.Registry
		ran     [tags]atomic.Int64
		summary = make(chan string, 2*tags)
	)
	for _, queue := range tagQueues {
		jobs.Define[[]byte]("member", jobs.Queue(queue)).Handle(&r, func(ctx context.Context, j *jobs.Job[[]byte]) error {
			var tag int
			must(fmt.Sscanf(j.Key, "%d/", &tag))
			ran[tag].Add(1)
			if followers := strings.Count(j.Key, "+"); followers > 0 {
				must(f.c.Schedule(ctx, member(fmt.Sprint(tag), followers-1)))
			}
			if rand.N(5) == 0 {
				return jobs.Permanent(errors.New("no luck"))
			} else if rand.N(4) == 0 {
				must(f.c.Cancel(ctx, j.Ref))
			}
			return nil
		})
		jobs.Define[int]("summary", jobs.Queue(queue)).Handle(&r, func(ctx context.Context, j *jobs.Job[int]) error {
			counts := must(f.c.Tag(ctx, fmt.Sprint(j.Args)))
			summary <- fmt.Sprint(j.Args, ran[j.Args].Load(), counts.Pending, counts.Done+counts.Dead+counts.Cancelled)
			return nil
		})
	}
	f.changeLeaders()
	stop := f.work(&r, pool.Config{})
	want := map[string]bool{}
	for tag := range tags {
		chains := tag % 3
		for range chains {
			must(f.c.Schedule(f.ctx, member(fmt.Sprint(tag), length-1)))
		}
		must(jobs.Define[int]("summary", jobs.Queue(anyQueue())).Schedule(f.ctx, f.c, tag, jobs.After(fmt.Sprint(tag), 0)))
		want[fmt.Sprint(tag, chains*length, 0, chains*length)] = true
	}
	for range tags {
		got := receive(f, summary)
		if !want[got] {
			t.Errorf("a summary came twice or too soon: its tag, runs, pending and ended are %s", got)
		}
		delete(want, got)
	}
	stop()
	if len(summary) > 0 {
		t.Errorf("a summary came twice: %s", <-summary)
	}
}

func TestCancelTagLeavesNoMemberWhileWorkersRun(t *testing.T) {
	f := setup(t)
	const members = 3000
	var (
		r        jobs.Registry
		requests = []jobs.Request{{Ref: note.Ref("bystander"), In: time.Hour, Settings: jobs.Settings{Tags: []string{"campaign:70"}}}}
		runs     atomic.Int64
	)
	for range members {
		requests = append(requests, member("campaign:7", 0))
	}
	for _, queue := range tagQueues {
		r.HandleMatch("*", func(context.Context, *jobs.Job[[]byte]) error {
			return []error{jobs.Snooze(0), jobs.Snooze(time.Millisecond), jobs.Permanent(errors.New("no luck"))}[runs.Add(1)%3]
		}, jobs.Queue(queue))
	}
	must(f.c.Schedule(f.ctx, requests...))
	f.work(&r, pool.Config{WithMover: true})
	testredis.Eventually(t, "they run", func() bool { return runs.Load() > 100 })
	if n := must(f.c.CancelTag(f.ctx, "campaign:7")); n != members {
		t.Errorf("cancelled %d, want %d", n, members)
	}
	for _, q := range must(admin.New(f.c).Queues(f.ctx)) {
		if left := q.Scheduled + q.Ready + q.Processing + q.Dead; (left > 0) != (q.Name == jobs.DefaultQueue) {
			t.Errorf("%d jobs are left in %s", left, q.Name)
		}
	}
	if got := must(f.c.Tag(f.ctx, "campaign:7")); got != (jobs.TagCounts{Cancelled: members}) {
		t.Errorf("the tag has %+v", got)
	}
}

func TestATagsCountsGoADayAfterItsLastJob(t *testing.T) {
	f := setup(t)
	for _, queue := range []string{"a", "b"} {
		must(f.c.Schedule(f.ctx, jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: "note", Key: "k"}, In: time.Hour, Settings: jobs.Settings{Tags: []string{"t"}}}))
	}
	f.changeLeaders()
	age := func(queue string) (isPutOff func() bool) {
		key := f.namespace + ":{" + queue + "}:tag:kept"
		testredis.Do(t, key, "ZADD", key, "XX", 1, "t")
		return func() bool { return testredis.Do(t, key, "ZCOUNT", key, 2, "+inf") == int64(1) }
	}
	must(f.c.Cancel(f.ctx, jobs.Ref{Queue: "a", Kind: "note", Key: "k"}))
	testredis.Eventually(t, "the counts are kept for the job in the other queue", age("a"))
	must(f.c.Cancel(f.ctx, jobs.Ref{Queue: "b", Kind: "note", Key: "k"}))
	if got := must(f.c.Tag(f.ctx, "t")); got != (jobs.TagCounts{Cancelled: 2}) {
		t.Errorf("the tag has %+v", got)
	}
	testredis.Eventually(t, "no key of a tag is left", func() bool {
		age("a")
		age("b")
		return !strings.Contains(strings.Join(testredis.Keys(t, f.namespace), " "), ":tag:")
	})
}

// A failover of the members' shard can lose its watch, and then nothing tells the mover that the tag has ended.
func TestAnAfterJobRunsThoughTheWatchOfItsTagWasLost(t *testing.T) {
	f := setup(t)
	members, watched, due := must(f.c.Schedule(f.ctx, member("t", 0))), f.namespace+":{%s}:tag:watched", f.namespace+":{default}:tag:due"
	watched = fmt.Sprintf(watched, members[0].Queue)
	must(note.Schedule(f.ctx, f.c, "summary", jobs.After("t", 0)))
	var r jobs.Registry
	ran := make(chan string, 1)
	note.Handle(&r, func(_ context.Context, j *jobs.Job[string]) error { ran <- j.Args; return nil })
	stop := f.work(&r, pool.Config{WithMover: true})
	testredis.Eventually(f, "the mover has looked, and will not again for half an hour", func() bool {
		return testredis.Do(f, due, "ZCOUNT", due, f.queue().Now.Add(30*time.Minute).UnixMilli(), "+inf") == int64(1)
	})
	stop()
	if testredis.Do(f, watched, "DEL", watched) != int64(1) {
		t.Fatal("the member's queue did not watch the tag")
	}
	must(f.c.Cancel(f.ctx, members[0].Ref))
	f.work(&r, pool.Config{WithMover: true})
	receive(f, ran)
}

func TestTheLeaderChecksTagsAgainAfterRedisHasRestarted(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t, "--appendfsync", "always")
	f := open(t, server.URL(), jobs.Config{Timeout: patience})
	var r jobs.Registry
	ran := make(chan string, 1)
	note.Handle(&r, func(_ context.Context, j *jobs.Job[string]) error { ran <- j.Args; return nil })
	f.work(&r, pool.Config{WithMover: true})
	members := must(f.c.Schedule(f.ctx, member("t", 0)))
	must(note.Schedule(f.ctx, f.c, "summary", jobs.After("t", 0)))

	c := must(redis.Dial("tcp", server.Addr()))
	defer c.Close()
	testredis.Eventually(f, "the watch is lost", func() bool {
		time.Sleep(2 * time.Second) // for the checks of the mover's start
		return must(redis.Int(c.Do("DEL", f.namespace+":{"+members[0].Queue+"}:tag:watched"))) == 1
	})
	must(f.c.Cancel(f.ctx, members[0].Ref))
	server.Restart()
	select {
	case <-ran:
	case <-time.After(2 * patience): // tags are checked anew at most every half minute
		t.Fatal("the job still waits for its tag")
	}
}

func TestATagCountsTheJobsOfAQueueThatIsMissingFromTheList(t *testing.T) {
	f := setup(t)
	must(f.c.Schedule(f.ctx, jobs.Request{Ref: jobs.Ref{Queue: "a", Kind: "note", Key: "k"}, In: time.Hour, Settings: jobs.Settings{Tags: []string{"t"}}}))
	list := f.namespace + ":queues"
	testredis.Do(t, list, "SREM", list, "a")
	if got := must(f.c.Tag(f.ctx, "t")); got != (jobs.TagCounts{Pending: 1}) {
		t.Errorf("the tag has %+v, so a job that is to run after it would", got)
	}
}

func TestOneCallStoresASummaryAfterItsMembersInAnyQueue(t *testing.T) {
	f := setup(t)
	const campaigns = 300
	var (
		requests []jobs.Request
		r        jobs.Registry
	)
	for i := range campaigns {
		requests = append(requests,
			jobs.Request{Ref: jobs.Ref{Kind: "note", Key: "first" + keyOf(i)}},
			jobs.Request{Ref: jobs.Ref{Queue: "mail", Kind: "member"}, In: time.Hour, Settings: jobs.Settings{Tags: []string{keyOf(i)}}},
			jobs.Request{Ref: jobs.Ref{Kind: "note", Key: keyOf(i)}, Settings: jobs.Settings{After: keyOf(i)}})
	}
	note.Handle(&r, func(_ context.Context, j *jobs.Job[string]) error {
		if !strings.HasPrefix(j.Key, "first") {
			t.Errorf("the summary of %s has run before its member", j.Key)
		}
		return nil
	})
	f.work(&r, pool.Config{WithMover: true})
	receipts := must(f.c.Schedule(f.ctx, requests...))
	for i := 0; i < len(receipts); i += 3 {
		// A token begins with the job's stamp, which is made as its batch is sent.
		if member, summary := receipts[i+1], receipts[i+2]; member.Token >= summary.Token {
			t.Fatalf("%+v was stored before %+v", summary, member)
		}
	}
	testredis.Eventually(t, "the other jobs are done", func() bool { return f.queue().Totals[jobs.EventDone] >= campaigns })
}

func TestAJobThatIsKeptJoinsTheTagsOfItsDuplicate(t *testing.T) {
	t.Parallel()
	for _, state := range []jobs.State{jobs.Scheduled, jobs.Ready, jobs.Processing} {
		t.Run(string(state), func(t *testing.T) {
			f := setup(t)
			finish := f.fill(state, 3)
			for i := range 3 {
				if receipt := must(note.Schedule(f.ctx, f.c, "new", jobs.Key(keyOf(i)), jobs.Tag("t"))); receipt.Status != jobs.Duplicate {
					t.Errorf("got %+v", receipt)
				}
			}
			if counts, job := must(f.c.Tag(f.ctx, "t")), f.get(keyOf(0)); counts.Pending != 3 || job.Args != "old" || job.State != state {
				t.Errorf("the tag has %+v, and the job is %+v", counts, job)
			}
			_, err := note.Schedule(f.ctx, f.c, "", jobs.Key(keyOf(0)), jobs.Tag("1", "2", "3", "4", "5", "6", "7", "8"))
			if !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), "over 8") || len(f.get(keyOf(0)).Tags) != 1 {
				t.Errorf("a ninth tag: %v", err)
			}
			finish()
			if counts := must(f.c.Tag(f.ctx, "t")); state == jobs.Processing && counts != (jobs.TagCounts{Dead: 3}) {
				t.Errorf("once they are dead the tag has %+v", counts)
			}
		})
	}
}

func TestRestoreStoresASummaryAfterItsMembers(t *testing.T) {
	f := setup(t)
	job := func(queue, after string, tags ...string) jobs.Info {
		return jobs.Info{Ref: jobs.Ref{Queue: queue, Kind: "k", Key: queue}, State: jobs.Scheduled, Settings: jobs.Settings{After: after, Tags: tags}}
	}
	receipts := must(f.c.Restore(f.ctx, []jobs.Info{job("last", "second"), job("second", "first", "second"), job("first", "", "first")}, jobs.RestoreConfig{}))
	if receipts[0].Key != "last" || receipts[0].Token <= receipts[1].Token || receipts[1].Token <= receipts[2].Token {
		t.Errorf("got %+v, want the last to be stored last", receipts)
	}
}
