package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestBadGroupsAndDebouncesAreRefusedWithTheReason(t *testing.T) {
	f := setup(t)
	key := jobs.Key("k")
	for want, opts := range map[string][]jobs.Option{
		"the group is empty":         {jobs.Group("")},
		"the group has 513 bytes":    {jobs.Group(strings.Repeat("g", 513))},
		"holds a NUL":                {jobs.Group("a\x00b")},
		"no group to be ordered in":  {jobs.Ordered()},
		"both urgent and ordered":    {jobs.Group("g"), jobs.Ordered(), jobs.Urgent()},
		"has no key":                 {jobs.Debounce(0, 0)},
		"but has no key":             {jobs.UniqueFor(time.Hour)},
		"give 0 to ten years":        {key, jobs.Debounce(-1, 0)},
		"bound that is not shorter":  {key, jobs.Debounce(time.Minute, time.Second)},
		"to replace and to debounce": {key, jobs.Debounce(0, 0), jobs.Replace()},
		"both debounced and unique":  {key, jobs.Debounce(0, 0), jobs.UniqueFor(time.Hour)},
		"stay taken for 0s":          {key, jobs.UniqueFor(0)},
	} {
		_, err := note.ScheduleMany(f.ctx, f.c, []jobs.Entry[string]{{}, {Options: opts}})
		if !errors.Is(err, jobs.ErrNotStored) || !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := note.SetCron(f.ctx, f.c, jobs.Cron{Name: "c", Spec: "@daily"}, "", jobs.Debounce(0, 0))
	for _, err := range []error{err, f.c.PauseGroup(f.ctx, "", ""), f.c.SetGroupLimits(f.ctx, "", "g", jobs.GroupLimits{Concurrency: -1})} {
		if !errors.Is(err, jobs.ErrInvalid) {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	if keys := testredis.Keys(t, f.namespace); len(keys) > 0 {
		t.Errorf("stored %q", keys)
	}
}

func TestFindAndTheDoctorSayWhatAGroupWaitsFor(t *testing.T) {
	f := setup(t)
	add := func(key string, opts ...jobs.Option) {
		must(note.ScheduleAt(f.ctx, f.c, time.Now().Add(-time.Hour), key, append(opts, jobs.Key(key))...))
	}
	f.check(f.c.PauseGroup(f.ctx, "", "paused"))
	f.check(f.c.SetGroupLimits(f.ctx, "", "limited", jobs.GroupLimits{Concurrency: 1}))
	f.check(f.c.SetGroupLimits(f.ctx, "", "rated", jobs.GroupLimits{Rate: jobs.Rate{Starts: 1, Per: time.Hour}}))
	add("in a pause", jobs.Group("paused"))
	add("fails", jobs.Group("retrying"), jobs.Ordered())
	add("behind a retry", jobs.Group("retrying"), jobs.Ordered())
	add("runs 1", jobs.Group("alone"), jobs.Ordered())
	add("behind a run", jobs.Group("alone"))
	add("runs 2", jobs.Group("limited"))
	add("at the limit", jobs.Group("limited"))
	add("done", jobs.Group("rated"))
	add("over the rate", jobs.Group("rated"))
	add("runs 3")

	var r jobs.Registry
	note.Handle(&r, func(_ context.Context, j *jobs.Job[string]) error {
		if j.Key == "fails" {
			return jobs.RetryAfter(time.Hour, errors.New("no"))
		} else if strings.HasPrefix(j.Key, "runs") {
			<-f.ctx.Done()
		}
		return nil
	})
	f.work(&r, pool.Config{WithMover: true})
	testredis.Eventually(t, "all that may start have", func() bool { q := f.queue(); return q.Processing == 3 && q.Ready == 5 && q.Scheduled == 1 })
	add("runs 3", jobs.Debounce(0, 0))

	for key, want := range map[string]string{
		"in a pause":     "its group paused is paused until it is resumed",
		"behind a retry": "waits for note fails, which runs again in",
		"behind a run":   "waits for an ordered job to end",
		"at the limit":   "its limit of 1 at a time",
		"over the rate":  "its rate of 1/h",
		"runs 3":         "waits for the run before it to end",
	} {
		testredis.Eventually(t, key+": "+want, func() bool { return strings.Contains(must(f.c.Find(f.ctx, key)).Jobs[0].Why, want) })
	}
	if q := f.queue(); q.Late > 0 || q.HeldGroups != 4 {
		t.Errorf("got %+v, want 4 groups held and none late", q)
	}
	seen := fmt.Sprint(must(f.c.Diagnose(f.ctx)))
	for _, want := range []string{"dueq queue resume --group paused default", `the group "retrying" has 1 ready job behind "note" "fails"`} {
		if !strings.Contains(seen, want) {
			t.Errorf("the doctor does not say %q: %s", want, seen)
		}
	}
}

func (f *fixture) check(err error) {
	f.Helper()
	testkit.Must(f, err)
}

func TestTheBusiestGroupsAreFoundAmongMany(t *testing.T) {
	f := setup(t)
	var entries []jobs.Entry[string]
	for group, n := range map[string]int{"zz": 300, "k0500": 450, "a": 20} {
		entries = append(entries, slices.Repeat([]jobs.Entry[string]{{Options: []jobs.Option{jobs.Group(group)}}}, n)...)
	}
	for i := range 1000 {
		entries = append(entries, jobs.Entry[string]{Options: []jobs.Option{jobs.Group(keyOf(i))}})
	}
	must(note.ScheduleMany(f.ctx, f.c, entries))

	list := must(f.c.Groups(f.ctx, "", 3))
	var got []string
	for _, g := range list.Groups {
		got = append(got, fmt.Sprint(g.Name, " ", g.Ready))
	}
	if want := []string{"k0500 451", "zz 300", "a 20"}; !slices.Equal(got, want) || list.Sampled == 0 || list.Sampled > 20 {
		t.Errorf("got %q, sampled from %d; want %q", got, list.Sampled, want)
	}
	if q := f.queue(); q.WaitingGroups != 1002 || !q.LateIsBound {
		t.Errorf("got %+v, want 1,002 groups and a bound", q)
	}
	page := must(f.c.List(f.ctx, jobs.Filter{Group: "k0500", State: jobs.Ready}, "", 400))
	rest := must(f.c.List(f.ctx, jobs.Filter{Group: "k0500", State: jobs.Ready}, page.Next, 400))
	if n := must(f.c.CancelAll(f.ctx, jobs.Filter{Group: "k0500"})); n != 451 || len(page.Jobs)+len(rest.Jobs) != n || f.count(jobs.Ready) != 1319 {
		t.Errorf("listed %d and %d, and cancelled %d, want 451", len(page.Jobs), len(rest.Jobs), n)
	}
}

func TestARestoredLineKeepsItsOrder(t *testing.T) {
	f := setup(t)
	var want []string
	for i := range 50 {
		want = append(want, keyOf(i*37%50))
		must(note.ScheduleAt(f.ctx, f.c, time.UnixMilli(int64(1e12-i)), "", jobs.Key(want[i]), jobs.Group("g"), jobs.Ordered()))
	}
	all := collect(f.c.All(f.ctx, jobs.Filter{}))
	slices.SortFunc(all, func(a, b jobs.Info) int { return strings.Compare(a.Key, b.Key) })
	elsewhere := open(t, testredis.URL(t), jobs.Config{Timeout: patience})
	must(elsewhere.c.Restore(f.ctx, all, jobs.RestoreConfig{}))
	for i, j := range elsewhere.drain(len(want)) {
		if j.Key != want[i] {
			t.Fatalf("job %d is %s, want %s", i, j.Key, want[i])
		}
	}
}
