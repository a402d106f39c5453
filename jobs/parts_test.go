package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

const renewals = "renewals{5}"

var renewal = jobs.Define[int]("renew", jobs.Queue(renewals))

// fillParts schedules n jobs, of which the one with the lowest key is due first.
func (f *fixture) fillParts(kind jobs.Kind[int], n int, first time.Time, opts ...jobs.Option) (keys []string) {
	var entries []jobs.Entry[int]
	for i := range n {
		keys = append(keys, keyOf(i))
		entries = append(entries, jobs.Entry[int]{Args: i, Key: keys[i], At: first.Add(time.Duration(i) * time.Millisecond), Options: opts})
	}
	must(kind.ScheduleMany(f.ctx, f.c, entries))
	return keys
}

func (f *fixture) listed(filter jobs.Filter) (keys []string) {
	for page := (jobs.Page{}); ; {
		page = must(f.c.List(f.ctx, filter, page.Next, 70))
		for _, j := range page.Jobs {
			if keys = append(keys, j.Key); j.Queue != filter.Queue {
				f.Fatalf("a listed job is in the queue %q", j.Queue)
			}
		}
		if page.Next == "" {
			return keys
		}
	}
}

func TestEveryCallByKeyFindsItsPart(t *testing.T) {
	f := setup(t)
	var r jobs.Registry
	paid := jobs.DefineSignal[int]("paid")
	renewal.Handle(&r, func(ctx context.Context, j *jobs.Job[int]) error {
		amount, _, err := paid.Wait(ctx, time.Hour)
		if err != nil {
			return err
		}
		return jobs.SetResult(ctx, fmt.Sprint(j.Queue, " ", j.Args, " ", amount))
	})
	f.work(&r, pool.Config{WithMover: true})
	for i := range 12 {
		key := keyOf(i)
		receipt := must(renewal.ScheduleIn(f.ctx, f.c, time.Hour, i, jobs.Key(key)))
		again := must(renewal.Schedule(f.ctx, f.c, 0, jobs.Key(key)))
		stored, _, err := renewal.Get(f.ctx, f.c, key)
		if receipt.Ref != renewal.Ref(key) || again.Status != jobs.Duplicate || must(stored, err).Ref != receipt.Ref {
			t.Fatalf("got %+v, then %+v and %+v", receipt, again, stored)
		}
		if i%2 == 0 {
			if !must(f.c.Cancel(f.ctx, receipt.Ref)).Found {
				t.Fatalf("%s was not found", key)
			}
			continue
		}
		must(renewal.RescheduleIn(f.ctx, f.c, key, 20*time.Millisecond))
		must(paid.Send(f.ctx, f.c, receipt.Ref, 99))
		if got, want := must(jobs.Await[string](f.ctx, f.c, receipt)), fmt.Sprint(renewals, " ", i, " 99"); got != want {
			t.Errorf("the result is %q, want %q", got, want)
		}
		if found := must(f.c.Find(f.ctx, key)); len(found.History) == 0 || found.History[0].Ref != receipt.Ref {
			t.Errorf("found %+v", found)
		}
	}
	history := collect(f.c.History(f.ctx, jobs.Ref{Queue: renewals}))
	if len(history) < 12 || !slices.IsSortedFunc(history, func(a, b jobs.Event) int { return b.End.Compare(a.End) }) {
		t.Errorf("the history is %+v, want every job, the newest first", history)
	}
}

func TestAQueueWithPartsIsListedAndChangedAsOne(t *testing.T) {
	for _, queue := range []string{"q{2}", "q{256}"} {
		t.Run(queue, func(t *testing.T) {
			f, kind := setup(t), jobs.Define[int]("renew", jobs.Queue(queue))
			keys := f.fillParts(kind, 900, time.Now().Add(time.Hour), jobs.Tag("t"))
			for _, filter := range []jobs.Filter{{Queue: queue, State: jobs.Scheduled}, {Queue: queue, Tag: "t"}} {
				if diff := cmp.Diff(keys, f.listed(filter)); diff != "" {
					t.Errorf("%+v lists (-want +got):\n%s", filter, diff)
				}
			}
			queues := must(admin.New(f.c).Queues(f.ctx))
			if len(queues) != 1 || queues[0].Name != queue || queues[0].Scheduled != 900 || len(queues[0].Parts) < 2 || queues[0].Parts[0].Scheduled > 600 {
				t.Errorf("the queues are %+v", queues)
			}

			if n := must(f.c.RetryAll(f.ctx, jobs.Filter{Queue: queue, State: jobs.Scheduled, Kind: "*"})); n != 900 {
				t.Errorf("%d jobs were made due", n)
			}
			if diff := cmp.Diff(keys, slices.Sorted(slices.Values(f.listed(jobs.Filter{Queue: queue, State: jobs.Ready})))); diff != "" {
				t.Errorf("the ready jobs are (-want +got):\n%s", diff)
			}
			if _, err := f.c.RemoveQueue(f.ctx, queue); !errors.Is(err, jobs.ErrQueueInUse) || !errors.Is(err, jobs.ErrNotStored) {
				t.Errorf("removing it gives %v", err)
			}
			if n := must(f.c.CancelAll(f.ctx, jobs.Filter{Queue: queue})); n != 900 || !must(f.c.RemoveQueue(f.ctx, queue)) {
				t.Errorf("%d jobs were cancelled, or the queue was not found", n)
			}
			if queues := must(admin.New(f.c).Queues(f.ctx)); len(queues) > 0 {
				t.Errorf("%s is left", queues[0].Name)
			}
		})
	}
}

func TestAWorkersConcurrencyCountsOverAllParts(t *testing.T) {
	for name, cfg := range map[string]pool.Config{
		"alone": {Concurrency: 3}, "under a total": {Concurrency: 3, Total: 20}, "a total": {Total: 3},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			f.fillParts(renewal, 200, time.Now().Add(-time.Hour))
			var (
				r             jobs.Registry
				running, done atomic.Int64
				full          sync.Once
			)
			wasFull := make(chan struct{})
			renewal.Handle(&r, func(context.Context, *jobs.Job[int]) error {
				defer done.Add(1)
				defer running.Add(-1)
				if n := running.Add(1); n > 3 {
					t.Errorf("%d jobs run at once", n)
				} else if n == 3 {
					full.Do(func() { close(wasFull) })
				}
				<-wasFull
				time.Sleep(time.Millisecond)
				return nil
			})
			f.work(&r, cfg)
			testredis.Eventually(t, "all jobs have run", func() bool { return done.Load() == 200 })
			if workers := must(admin.New(f.c).Workers(f.ctx)); len(workers) != 1 || workers[0].Queue != renewals || workers[0].Concurrency != 3 {
				t.Errorf("the workers are %+v", workers)
			}
		})
	}
}

func TestLimitsAreDividedAmongParts(t *testing.T) {
	f := setup(t)
	testkit.Must(t, errors.Join(
		f.c.SetRate(f.ctx, renewals, jobs.Rate{Starts: 7, Per: time.Hour, Burst: 12}), f.c.SetConcurrency(f.ctx, renewals, 23),
		f.c.SetCapacity(f.ctx, renewals, 101), f.c.SetSlack(f.ctx, renewals, time.Second/10), f.c.Pause(f.ctx, renewals),
	))
	read := func() admin.Queue { return must(admin.New(f.c).Queue(f.ctx, renewals)) }
	got := read().Flow
	if want := (admin.Flow{Now: got.Now, Paused: true, Rate: "7/h", Burst: 12, Concurrency: 23, Capacity: 101, Slack: 0.1}); got != want {
		t.Errorf("the limits are %+v, want %+v", got, want)
	}
	for i := range 400 {
		if _, err := renewal.Schedule(f.ctx, f.c, i, jobs.Key(keyOf(i))); err != nil && !errors.Is(err, jobs.ErrQueueFull) {
			t.Fatal(err)
		}
	}
	if n := read().Ready; n != 101 {
		t.Errorf("%d jobs fit", n)
	}
	var r jobs.Registry
	renewal.Handle(&r, func(context.Context, *jobs.Job[int]) error { return nil })
	stop := f.work(&r, pool.Config{})
	testkit.Must(t, f.c.Resume(f.ctx, renewals))
	testredis.Eventually(t, "the burst has run", func() bool { return read().Totals[jobs.EventDone] >= 12 })
	if stop(); read().Ready != 101-12 {
		t.Errorf("the queue is %+v, want a burst of 12", read())
	}

	_, grouped := renewal.Schedule(f.ctx, f.c, 0, jobs.Group("g"))
	_, recurring := renewal.SetCron(f.ctx, f.c, jobs.Cron{Name: "c", Spec: "@daily"}, 0, jobs.Group("g"))
	for want, errs := range map[string][]error{
		"too little to divide": {
			f.c.SetConcurrency(f.ctx, renewals, 4), f.c.SetCapacity(f.ctx, renewals, 4),
			f.c.SetRate(f.ctx, renewals, jobs.Rate{Starts: 4, Per: time.Second}), f.c.SetRate(f.ctx, renewals, jobs.Rate{Starts: 50, Per: time.Second, Burst: 4}),
		},
		"need one server": {grouped, recurring, f.c.PauseGroup(f.ctx, renewals, "g"), f.c.SetGroupLimits(f.ctx, renewals, "", jobs.GroupLimits{Concurrency: 9})},
		"give 1ms to 1s":  {f.c.SetSlack(f.ctx, renewals, time.Minute), f.c.SetSlack(f.ctx, renewals, -time.Second)},
	} {
		for i, err := range errs {
			if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("call %d gives %v, want %q", i, err, want)
			}
		}
	}
}

func TestTheJobsOfARecurringJobAreFoundByTheirKeys(t *testing.T) {
	f := setup(t)
	var names []string
	for i := range 8 {
		names = append(names, keyOf(i))
		must(renewal.SetCron(f.ctx, f.c, jobs.Cron{Name: names[i], Spec: "@daily"}, i))
		job, _, err := f.c.RunCron(f.ctx, renewals, names[i], "")
		if !must(f.c.Cancel(f.ctx, must(job, err))).Found {
			t.Errorf("%+v was not found", job)
		}
	}
	var listed []string
	for page := (admin.CronPage{}); len(listed) == 0 || page.Next != ""; {
		page = must(admin.New(f.c).Crons(f.ctx, page.Next, 3))
		for _, c := range page.Crons {
			listed = append(listed, c.Name)
		}
	}
	if !slices.Equal(listed, names) || !must(f.c.RemoveCron(f.ctx, renewals, names[7])) {
		t.Errorf("listed %q, or the last was not found", listed)
	}
}

func TestFormerlyTakesAQueueToOtherParts(t *testing.T) {
	for _, c := range [][2]string{{"plans", "plans{16}"}, {"fees{3}", "fees{4}"}, {"dues{4}", "dues"}} {
		t.Run(c[1], func(t *testing.T) {
			f := setup(t)
			old, present := jobs.Define[int]("renew", jobs.Queue(c[0])), jobs.Define[int]("renew", jobs.Queue(c[1]), jobs.Formerly(c[0], "renew"))
			keys := f.fillParts(old, 30, time.Now().Add(time.Hour))
			for i, key := range keys {
				if receipt := must(present.Schedule(f.ctx, f.c, 0, jobs.Key(key))); receipt.Status != jobs.Duplicate || receipt.Queue != c[0] {
					t.Fatalf("got %+v", receipt)
				}
				if i < 10 && !must(present.Cancel(f.ctx, f.c, key)).Found || i >= 10 && !must(present.RescheduleIn(f.ctx, f.c, key, 0)).Found {
					t.Fatalf("%s was not found", key)
				}
			}
			var r jobs.Registry
			present.Handle(&r, func(_ context.Context, j *jobs.Job[int]) error { return j.Again(time.Hour, j.Args) })
			f.work(&r, pool.Config{})
			testredis.Eventually(t, "the old queue is empty", func() bool { return len(collect(f.c.All(f.ctx, jobs.Filter{Queue: c[0]}))) == 0 })
			testredis.Eventually(t, "the successors are in the new one", func() bool { return len(f.listed(jobs.Filter{Queue: c[1]})) == 20 })
			for _, key := range keys[10:] {
				if !must(old.Cancel(f.ctx, f.c, key)).Found {
					t.Errorf("the successor of %s was not found", key)
				}
			}
		})
	}
}

func TestTheDoctorSpeaksOnceOfAQueueWithParts(t *testing.T) {
	f := setup(t)
	f.fillParts(renewal, 50, time.Now().Add(-time.Minute))
	list := f.namespace + ":queues"
	var said []string
	for _, d := range must(f.c.Diagnose(f.ctx)) {
		if d.Check == "workers" {
			said = append(said, d.Queue+": "+d.Seen)
		}
	}
	if want := []string{renewals + ": no worker, and 50 ready jobs"}; !slices.Equal(said, want) {
		t.Errorf("it says %q, want %q", said, want)
	}
	testredis.Do(t, list, "DEL", list)
	must(f.c.Repair(f.ctx))
	if queues := must(admin.New(f.c).Queues(f.ctx)); len(queues) != 1 || queues[0].Ready != 50 {
		t.Errorf("after the list of queues was lost and repaired, it has %+v", queues)
	}
}
