package jobs_test

import (
	"context"
	"errors"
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
	testredis.Eventually(t, "the job is done", func() bool { return f.queue().Totals[jobs.EventDone] == 1 })
	testredis.Eventually(t, "no key has the result", func() bool { return !strings.Contains(strings.Join(testredis.Keys(t, f.namespace), " "), "result") })
	f.wantResult(receipt, "", nil)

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
