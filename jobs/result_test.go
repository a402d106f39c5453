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

// echo runs notes: each has its argument for its result, unless that says otherwise.
func (f *fixture) echo(opts ...jobs.KindOption) {
	var r jobs.Registry
	jobs.Define[string]("note", opts...).Handle(&r, func(ctx context.Context, j *jobs.Job[string]) error {
		switch {
		case j.Args == "no result":
			return nil
		case j.Args == "dies":
			return errors.Join(jobs.SetResult(ctx, "not kept"), jobs.Permanent(errors.New("no luck")))
		case j.Args == "retries" && j.Attempt == 1:
			return jobs.RetryAfter(0, errors.New("not yet"))
		}
		return jobs.SetResult(ctx, j.Args)
	})
	f.work(&r, pool.Config{WithMover: true})
}

func (f *fixture) wantResult(receipt jobs.Receipt, want string, wantErr error) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.ctx, patience)
	defer cancel()
	if got, err := jobs.Await[string](ctx, f.c, receipt); got != want || !errors.Is(err, wantErr) {
		f.Errorf("%s: got %q and %v, want %q and %v", receipt.Key, got, err, want, wantErr)
	}
}

func TestAwaitEndsAtEveryOutcome(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"before the call", "during it"} {
		t.Run(when, func(t *testing.T) {
			f := setup(t)
			var (
				waits  []func()
				wanted = map[string]error{"done": nil, "retries": nil, "no result": nil, "dies": jobs.ErrDead, "cancelled": jobs.ErrCancelled, "replaced": jobs.ErrReplaced}
			)
			for key, err := range wanted {
				receipt := must(note.Schedule(f.ctx, f.c, key, jobs.Key(key)))
				result := map[string]string{"done": "done", "retries": "retries"}[key]
				duplicate := must(note.Schedule(f.ctx, f.c, "a duplicate", jobs.Key(key)))
				waits = append(waits, func() { f.wantResult(receipt, result, err) }, func() { f.wantResult(duplicate, result, err) })
			}
			var waiting sync.WaitGroup
			defer waiting.Wait()
			if when == "during it" {
				for _, wait := range waits {
					waiting.Go(wait)
				}
				awaited := f.namespace + ":{default}:awaited"
				testredis.Eventually(t, "all are awaited", func() bool { return must(redis.Int(testredis.Do(t, awaited, "ZCARD", awaited), nil)) == len(wanted) })
			}
			must(note.Cancel(f.ctx, f.c, "cancelled"))
			next := []jobs.Receipt{must(note.Schedule(f.ctx, f.c, "next", jobs.Key("cancelled"))), must(note.Schedule(f.ctx, f.c, "next", jobs.Key("replaced"), jobs.Replace()))}
			f.echo()
			testredis.Eventually(t, "all have ended", func() bool { return f.queue().Totals[jobs.EventDone] == 5 && f.count(jobs.Dead) == 1 })
			next = append(next, must(note.Schedule(f.ctx, f.c, "next", jobs.Key("done"))), must(note.Schedule(f.ctx, f.c, "next", jobs.Key("no result"))))
			for _, receipt := range next {
				f.wantResult(receipt, "next", nil)
			}
			for _, wait := range waits {
				wait()
			}
		})
	}
}

func TestAResultGoesAfterItsRetention(t *testing.T) {
	testredis.NeedReal(t) // the embedded server's keys do not expire by themselves
	f := setup(t)
	f.echo(jobs.KeepResult(300 * time.Millisecond))
	receipt := must(note.Schedule(f.ctx, f.c, "report"))
	unique := func() jobs.Receipt {
		return must(note.Schedule(f.ctx, f.c, "report", jobs.Key("1"), jobs.UniqueFor(time.Hour)))
	}
	unique()
	testredis.Eventually(t, "the jobs are done", func() bool { return f.queue().Totals[jobs.EventDone] == 2 })
	testredis.Eventually(t, "no key has a result", func() bool { return !strings.Contains(strings.Join(testredis.Keys(t, f.namespace), " "), ":result") })
	f.wantResult(receipt, "", jobs.ErrOutcomeGone)
	f.wantResult(unique(), "", jobs.ErrOutcomeGone)

	history := f.namespace + ":{default}:history"
	testredis.Do(t, history, "XTRIM", history, "MAXLEN", 0)
	f.wantResult(receipt, "", jobs.ErrOutcomeGone)
}

func TestWaitsShareOneSubscriptionAndOutlastARestart(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	f := open(t, server.URL(), jobs.Config{Timeout: patience})
	const waits = 300
	var waiting sync.WaitGroup
	for i := range waits {
		receipt := must(note.Schedule(f.ctx, f.c, keyOf(i)))
		waiting.Go(func() { f.wantResult(receipt, keyOf(i), nil) })
	}
	clients := func() string { return must(redis.String(server.Do(t, "CLIENT", "LIST"), nil)) }
	testredis.Eventually(t, "all are awaited", func() bool {
		return must(redis.Int(server.Do(t, "ZCARD", f.namespace+":{default}:awaited"), nil)) == waits && strings.Contains(clients(), " sub=1")
	})
	if list := clients(); strings.Count(list, " sub=1") != 1 || strings.Contains(list, "flags=b") {
		t.Errorf("want one subscription and no blocked client:\n%s", list)
	}
	server.Kill()
	server.Restart()
	f.echo()
	waiting.Wait()
}

func TestAwaitRefusesAReceiptThatStandsForNoOneJob(t *testing.T) {
	f := setup(t)
	f.wantResult(must(note.Schedule(f.ctx, f.c, "", jobs.Key("k"), jobs.Debounce(time.Hour, 0))), "", jobs.ErrInvalid)
	f.wantResult(jobs.Receipt{Ref: note.Ref("k"), Token: "made up"}, "", jobs.ErrInvalid)
}

func TestADuplicateOfADoneJobAwaitsThatJobsResult(t *testing.T) {
	f := setup(t)
	f.echo()
	for _, first := range []struct{ args, result string }{{"an earlier job's", "an earlier job's"}, {"no result", ""}} {
		f.wantResult(must(note.Schedule(f.ctx, f.c, first.args, jobs.Key("k"), jobs.UniqueFor(time.Hour), jobs.Replace())), first.result, nil)
		duplicate := must(note.Schedule(f.ctx, f.c, "again", jobs.Key("k")))
		if duplicate.TakenUntil.IsZero() {
			t.Fatalf("got %+v, want the duplicate of a done job", duplicate)
		}
		f.wantResult(duplicate, first.result, nil)
	}
}

func TestADuplicateOfADeadJobFindsItsDeathOnceItIsReplaced(t *testing.T) {
	f := setup(t)
	f.echo()
	must(note.Schedule(f.ctx, f.c, "dies", jobs.Key("k"), jobs.UniqueFor(time.Hour)))
	testredis.Eventually(t, "it is dead", func() bool { return f.count(jobs.Dead) == 1 }) // an Await would have its outcome stored
	duplicate := must(note.Schedule(f.ctx, f.c, "again", jobs.Key("k")))
	f.wantResult(must(note.Schedule(f.ctx, f.c, "next", jobs.Key("k"), jobs.Replace())), "next", nil)
	f.wantResult(duplicate, "", jobs.ErrDead)
}

func TestAwaitFindsAJobThatWaitedWhileTheHistoryWentRound(t *testing.T) {
	f := setup(t)
	meta := f.namespace + ":{default}:meta"
	testredis.Do(t, meta, "HSET", meta, "keep history", 100)
	receipt := must(note.ScheduleIn(f.ctx, f.c, time.Hour, "no result", jobs.Key("patient")))
	f.fill(jobs.Scheduled, 1000)
	must(f.c.CancelAll(f.ctx, jobs.Filter{KeyPrefix: "k"}))
	history := f.namespace + ":{default}:history"
	testredis.Do(t, history, "XTRIM", history, "MAXLEN", 1)
	must(note.RescheduleIn(f.ctx, f.c, "patient", 0))
	f.drain(1)
	f.wantResult(receipt, "", nil)
}

func TestAwaitDoesNotTakeALaterJobForOneThatRedisHasLost(t *testing.T) {
	f := setup(t)
	loseAll := func() {
		for _, key := range testredis.Keys(t, f.namespace) {
			testredis.Do(t, key, "DEL", key)
		}
	}
	for range 2 { // the second time, the client has read a history that Redis no longer has
		lost := must(note.Schedule(f.ctx, f.c, "lost", jobs.Key("1")))
		loseAll()
		later := must(note.Schedule(f.ctx, f.c, "later", jobs.Key("1")))
		f.drain(1)
		f.wantResult(later, "", nil)
		f.wantResult(lost, "", jobs.ErrOutcomeGone)
		loseAll()
	}
}

func TestAwaitingManyJobsThatHaveEndedReadsTheHistoryOnce(t *testing.T) {
	t.Parallel()
	const n = 5000
	server := testredis.Start(t)
	sent := func() int {
		info, _ := redis.String(server.Do(t, "INFO", "stats"), nil)
		return must(strconv.Atoi(regexp.MustCompile(`total_net_output_bytes:(\d+)`).FindStringSubmatch(info)[1]))
	}
	for _, order := range []string{"first to last", "last to first"} {
		f := open(t, server.URL(), jobs.Config{Timeout: patience})
		receipts := make([]jobs.Receipt, n)
		for i := range receipts {
			receipts[i] = must(note.ScheduleIn(f.ctx, f.c, time.Hour, ""))
			if i%2 == 1 {
				must(note.Cancel(f.ctx, f.c, receipts[i].Key))
			}
		}
		must(f.c.CancelAll(f.ctx, jobs.Filter{}))
		if order == "last to first" {
			slices.Reverse(receipts)
		}
		before := sent()
		for _, receipt := range receipts {
			f.wantResult(receipt, "", jobs.ErrCancelled)
		}
		if each := (sent() - before) / n; each > 500 {
			t.Errorf("%s: Redis sent %d bytes for each", order, each)
		}
	}
}

func TestAPurgeFreesTheResults(t *testing.T) {
	f := setup(t)
	f.echo()
	receipt := must(note.Schedule(f.ctx, f.c, "report"))
	f.wantResult(receipt, "report", nil)
	must(f.c.CancelAll(f.ctx, jobs.Filter{State: jobs.Dead}))
	must(f.c.CancelAll(f.ctx, jobs.Filter{}, jobs.DryRun()))
	must(f.c.CancelAll(f.ctx, jobs.Filter{}, jobs.UnchangedSince(time.Now().Add(-time.Hour))))
	f.wantResult(receipt, "report", nil)
	must(f.c.CancelAll(f.ctx, jobs.Filter{}))
	f.wantResult(receipt, "", jobs.ErrOutcomeGone)
	if keys := strings.Join(testredis.Keys(t, f.namespace), " "); strings.Contains(keys, "result") {
		t.Errorf("the keys are %s", keys)
	}
}
