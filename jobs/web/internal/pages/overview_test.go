package pages

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

// occupy runs a pool whose handler for the kind "close" does not return.
func (v *visitor) occupy(concurrency int) {
	var r jobs.Registry
	jobs.Define[int]("close", jobs.Queue("orders")).Handle(&r, func(ctx context.Context, _ *jobs.Job[int]) error {
		<-ctx.Done()
		return nil
	})
	v.background(func(ctx context.Context) error {
		return pool.Run(ctx, v.c, &r, pool.Config{Concurrency: concurrency, DrainTimeout: time.Millisecond})
	})
}

func (v *visitor) lead() {
	v.background(func(ctx context.Context) error { return mover.Run(ctx, v.c, mover.Config{}) })
}

func TestTheOverviewTheDoctorAndSearchAgree(t *testing.T) {
	t.Parallel()
	late := func(kind, key string) jobs.Request {
		return jobs.Request{Ref: ref(kind, key), At: time.Now().Add(-time.Hour), Payload: []byte("1")}
	}
	for name, c := range map[string]struct {
		arrange       func(v *visitor)
		brief, search string
	}{
		"no worker": {func(v *visitor) { v.schedule(late("close", "1")) }, "no worker", "dueq worker --queue orders"},
		"paused": {func(v *visitor) {
			v.must(v.c.Pause(v.t.Context(), "orders"))
			v.occupy(1)
			v.schedule(late("close", "1"))
		}, "paused", "dueq queue resume orders"},
		"no mover": {func(v *visitor) {
			v.occupy(1)
			v.schedule(jobs.Request{Ref: ref("close", "1"), In: time.Second})
		}, "no mover", "no mover leads"},
		"a slow worker under a high rate": {func(v *visitor) {
			v.must(v.c.SetRate(v.t.Context(), "orders", jobs.Rate{Starts: 1000, Per: time.Second}))
			v.schedule(late("close", "0"), late("close", "1"))
			v.occupy(1)
			testredis.Eventually(v.t, "one job runs", func() bool { return v.orders().Processing == 1 })
		}, "workers are busy", "a free worker"},
		"a low rate": {func(v *visitor) {
			v.must(v.c.SetRate(v.t.Context(), "orders", jobs.Rate{Starts: 1, Per: time.Hour}))
			v.schedule(late("close", "0"), late("close", "1"))
			v.occupy(5)
		}, "limited to 1/h", "rate of 1/h"},
		"no handler": {func(v *visitor) {
			v.lead()
			v.occupy(1)
			v.schedule(late("other", "1"))
		}, "no handler for other", "put off"},
		"no handler, and the last job put off is gone": {func(v *visitor) {
			v.occupy(1)
			for i, key := range []string{"1", "2"} {
				v.schedule(late("other", key))
				testredis.Eventually(v.t, "it is put off", func() bool { return v.orders().Scheduled == i+1 })
			}
			_, err := v.c.Cancel(v.t.Context(), ref("other", "2"))
			v.must(err)
		}, "no handler for other", "put off"},
		"arguments that do not decode": {func(v *visitor) {
			v.occupy(1)
			v.schedule(jobs.Request{Ref: ref("close", "1"), At: time.Now().Add(-time.Hour), Payload: []byte("{")})
		}, "jobs are put off", "put off"},
		"a dead worker": {func(v *visitor) {
			v.schedule(late("close", "1"))
			v.claimAndDie()
			v.occupy(1)
		}, "a dead worker holds jobs", "stuck"},
		"a paused group": {func(v *visitor) {
			v.must(v.c.PauseGroup(v.t.Context(), "orders", "shop-7"))
			v.occupy(1)
			v.schedule(jobs.Request{Ref: ref("close", "1"), Settings: jobs.Settings{Group: "shop-7"}})
		}, "a group is paused", "group shop-7 is paused"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := visit(t, Config{})
			c.arrange(v)
			testredis.Eventually(t, "the overview has the one reason "+c.brief, func() bool {
				page := v.get("")
				return strings.Count(page.html, `<span class="tag `) == 1 && strings.Contains(page.html, ">"+c.brief+"</span>")
			})
			v.get("").lacks("All jobs are on time", "Nothing is late", ">on time")
			v.get("queue?queue=orders").has(ok, "Why jobs wait", c.brief)
			v.get("search?q=1").has(ok, c.search)
			found, err := admin.New(v.c).Diagnose(t.Context())
			v.must(err)
			briefs := map[string]bool{}
			for _, d := range found {
				briefs[d.Brief] = true
			}
			if !briefs[c.brief] || len(briefs) != 2 {
				t.Errorf("the doctor says %v, want only %q", briefs, c.brief)
			}
		})
	}
}

func TestTheVerdictIsOfTheWorstQueue(t *testing.T) {
	t.Parallel()
	finding := func(status doctor.Severity, brief string) []doctor.Finding {
		return []doctor.Finding{{Status: status, Brief: brief, Seen: "seen", Remedy: "remedy"}}
	}
	calm := &queueRow{Queue: &admin.Queue{Name: "calm", Late: 0.02}}
	late := &queueRow{Queue: &admin.Queue{Name: "late", Late: 15}, Findings: finding(doctor.SeverityWarning, "workers are busy")}
	later := &queueRow{Queue: &admin.Queue{Name: "later", Late: 30}, Findings: late.Findings}
	stuck := &queueRow{Queue: &admin.Queue{Name: "stuck"}, Findings: finding(doctor.SeverityProblem, "no handler for k")}
	unread := &queueRow{Queue: &admin.Queue{Name: "q", Err: errors.New("WRONGTYPE")}}
	for want, rows := range map[[4]string][]*queueRow{
		{good, "All jobs are on time", "No due job has waited as long as a second, and none has died lately.", ""}: {calm},
		{warn, "Queue later is 30s late", "Seen. Remedy. 2 of 3 queues need a look.", "./queue?queue=later"}:       {late, later, calm},
		{bad, "Queue stuck: no handler for k", "Seen. Remedy. 2 of 2 queues need a look.", "./queue?queue=stuck"}:  {stuck, late},
		{bad, "Queue q cannot be read", "Whether its jobs are late is unknown.", ""}:                               {unread, stuck},
	} {
		if got := overallVerdict(rows, false); [4]string{got.Tone, got.Title, got.Text, got.Link} != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAFailingRelayIsNotGreen(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.occupy(1)
	v.lead()
	testredis.Eventually(t, "all is well", func() bool { return strings.Contains(v.get("").text, "All jobs are on time") })
	v.must(hidden.Open(v.c).Store.ReportRelay(t.Context(), "relay", store.RelayState{Source: "outbox:shop", ID: "r1", Lag: time.Minute, Error: "connection refused"}))
	v.get("").has(ok, "A relay needs a look").lacks("All jobs are on time")
	v.get("workers").has(http.StatusOK, "outbox:shop", "up to 1m", "connection refused")
}

func TestChartsAreThereWhenThePageOpens(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.background(func(ctx context.Context) error {
		return mover.Run(ctx, v.c, mover.Config{Lease: 300 * time.Millisecond})
	})
	v.makeDead(jobs.Request{Ref: ref("close", "1")}, jobs.Request{Ref: ref("close", "2")})
	v.schedule(jobs.Request{Ref: ref("close", "3"), At: time.Now().Add(-time.Hour)})
	testredis.Eventually(t, "the samples", func() bool {
		page := v.get("queue?queue=orders")
		return strings.Count(page.text, "0 done 2 failed") == 2 && strings.Count(page.text, "at most 1h") == 2
	})
	v.get("").has(ok, "0 done 2 failed")
	v.get("queue?queue=other").has(ok, "0 done 0 failed")
}
