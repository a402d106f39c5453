package mover_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
)

var report = jobs.Define[string]("report")

func setCron(t *testing.T, c *jobs.Client, cron jobs.Cron, opts ...jobs.Option) jobs.CronInfo {
	t.Helper()
	info, err := report.SetCron(t.Context(), c, cron, "all", opts...)
	if err != nil {
		t.Fatal(err)
	}
	return info
}

// fired returns the jobs of a recurring one, oldest first.
func fired(t *testing.T, c *jobs.Client, name string) []jobs.Info {
	t.Helper()
	page, err := c.List(t.Context(), jobs.Filter{KeyPrefix: name + "@"}, "", 1000)
	if err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(page.Jobs, func(a, b jobs.Info) int { return a.Due.Compare(b.Due) })
	return page.Jobs
}

func write(t *testing.T, c *jobs.Client, command, name string, args ...any) {
	t.Helper()
	key := hidden.Open(c).Store.Namespace + ":{default}:" + name
	testredis.Do(t, key, command, append([]any{key}, args...)...)
}

func TestEachTickFiresOnceThroughAChangeOfLeader(t *testing.T) {
	c := open(t)
	cron, cfg := jobs.Cron{Name: "beat", Spec: "* * * * * *"}, mover.Config{Lease: time.Minute}
	_, stop := start(t, c, cfg)
	first := setCron(t, c, cron, jobs.Urgent(), jobs.StartWithin(time.Hour), jobs.Header("a", "b")).Next[0]
	testredis.Eventually(t, "a tick", func() bool { return len(fired(t, c, "beat")) > 0 })
	stop()
	testredis.Eventually(t, "two ticks to pass", func() bool { return time.Since(first) > 2*time.Second })
	setCron(t, c, cron, jobs.Urgent(), jobs.StartWithin(time.Hour), jobs.Header("a", "b")) // as a replica does at start-up
	start(t, c, cfg)
	start(t, c, cfg)
	testredis.Eventually(t, "four ticks", func() bool { return len(fired(t, c, "beat")) >= 4 })
	for i, j := range fired(t, c, "beat")[:4] {
		tick := first.Add(time.Duration(i) * time.Second)
		if j.Key != "beat@"+tick.Format(time.RFC3339) || !j.Due.Equal(tick) || !j.StartBy.Equal(tick.Add(time.Hour)) ||
			!j.Urgent || j.Headers["a"] != "b" || string(j.Payload) != `"all"` {
			t.Errorf("job %d = %+v, want the tick %s", i, j, tick)
		}
	}
}

func TestAfterDowntime(t *testing.T) {
	c := open(t)
	newYear := time.Date(time.Now().UTC().Year(), 1, 1, 0, 0, 0, 0, time.UTC)
	for _, cron := range []jobs.Cron{{Name: "catch up"}, {Name: "skip", SkipMissed: true}, {Name: "damaged"}} {
		cron.Spec = "@yearly"
		setCron(t, c, cron)
		write(t, c, "ZADD", "ticks", newYear.AddDate(-5, 0, 0).UnixMilli(), cron.Name)
	}
	write(t, c, "HSET", "crons", "damaged", "nonsense")
	write(t, c, "ZADD", "ticks", 1, "damaged", 1, "without a definition")
	start(t, c, mover.Config{})

	var crons []jobs.CronInfo
	testredis.Eventually(t, "both to advance", func() bool {
		page, _ := admin.New(c).Crons(t.Context(), "", 0)
		crons = page.Crons
		return len(crons) == 3 && crons[0].Next[0].After(newYear) && crons[2].Next[0].After(newYear)
	})
	if got := fired(t, c, "catch up"); len(got) != 1 || !got[0].Due.Equal(newYear) || len(fired(t, c, "skip")) > 0 {
		t.Errorf("fired %+v and %+v, want only the latest tick of the first", got, fired(t, c, "skip"))
	}
	if crons[0].Missed != 5 || crons[2].Missed != 6 {
		t.Errorf("%d and %d ticks count as missed, want 5 and 6", crons[0].Missed, crons[2].Missed)
	}
	if err := crons[1].Err; err == nil || !strings.Contains(err.Error(), "set it again") {
		t.Errorf("the damaged one: %v", err)
	}
}

func TestOverlapIsSkippedByChoice(t *testing.T) {
	c := open(t)
	start(t, c, mover.Config{Lease: time.Minute})
	setCron(t, c, jobs.Cron{Name: "alone", Spec: "@every 1s", SkipOverlap: true})
	setCron(t, c, jobs.Cron{Name: "beat", Spec: "@every 1s"})
	testredis.Eventually(t, "three ticks", func() bool { return len(fired(t, c, "beat")) >= 3 })
	got := fired(t, c, "alone")
	if len(got) != 1 {
		t.Fatalf("fired %d while the first was unfinished", len(got))
	}
	if _, err := c.Cancel(t.Context(), got[0].Ref); err != nil {
		t.Fatal(err)
	}
	testredis.Eventually(t, "the next", func() bool { return len(fired(t, c, "alone")) == 1 })
}

func TestBadRecurringJobsAreRefused(t *testing.T) {
	c := open(t)
	daily := jobs.Cron{Name: "n", Spec: "@daily"}
	for want, test := range map[string]struct {
		cron   jobs.Cron
		option jobs.Option
	}{
		"cron name is empty": {cron: jobs.Cron{Spec: "@daily"}},
		"no time zone":       {cron: jobs.Cron{Name: "n", Spec: "@daily", Zone: "Nowhere"}},
		"takes no Key":       {daily, jobs.Key("k")},
		"a millisecond":      {daily, jobs.StartWithin(-time.Second)},
	} {
		_, err := report.SetCron(t.Context(), c, test.cron, "", test.option)
		if !errors.Is(err, jobs.ErrInvalid) || !errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if crons, err := admin.New(c).Crons(t.Context(), "", 0); len(crons.Crons) > 0 || err != nil {
		t.Errorf("stored %+v, %v", crons, err)
	}
}
