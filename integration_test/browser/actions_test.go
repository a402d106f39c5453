package browser

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web"
)

const networkDelay = 150 * time.Millisecond

// An action is a button of the dashboard. Each use of it has a queue of its own.
type action struct {
	// arrange makes what the button acts on, and returns the address of its page.
	arrange func(s *shop, queue string) string
	// open is what to click first, and typed what to enter for a time. In button, $ stands for the queue.
	open, typed, button string
	did                 string
	// outdate changes things behind the page's back, after which the page is to say stale.
	outdate func(s *shop, queue string)
	stale   string
}

func jobPage(queue string) string { return "job?queue=" + queue + "&kind=order.close&key=1" }

func scheduledJob(s *shop, queue string) string {
	job := order(queue, "order.close", 1, 24*time.Hour)
	job.Replace = true
	s.schedule(job)
	return jobPage(queue)
}

func scheduleAnew(s *shop, queue string) { scheduledJob(s, queue) }

// restore stores jobs that have failed, with the keys from first on.
func (s *shop) restore(queue string, state jobs.State, first, n int) {
	failed := make([]jobs.Info, n)
	for i := range failed {
		failed[i] = jobs.Info{Ref: order(queue, "order.close", first+i, 0).Ref, State: state, Due: time.Now().Add(time.Hour), Attempts: 1, Error: "declined"}
		if state == jobs.Dead {
			failed[i].Cause = jobs.CausePermanent
		}
	}
	_, err := s.c.Restore(s.t.Context(), failed, jobs.RestoreConfig{Replace: true})
	s.must(err)
}

func deadJob(s *shop, queue string) string {
	s.restore(queue, jobs.Dead, 1, 1)
	return jobPage(queue)
}

func bulkAction(verb string, state jobs.State, button, did string) action {
	return action{
		arrange: func(s *shop, queue string) string {
			s.restore(queue, state, 1, 3)
			list, err := admin.New(s.c).Errors(s.t.Context(), queue, 0)
			s.must(err)
			shownAs := map[jobs.State]jobs.State{jobs.Dead: jobs.Dead, jobs.Scheduled: jobs.Retrying}[state]
			return fmt.Sprintf("%s-%s?queue=%s&error-id=%s", verb, shownAs, queue, list.Errors[0].ID)
		},
		button: button, did: did + " 3 jobs in queue",
		// The three keys have other jobs now, and there is a fourth.
		outdate: func(s *shop, queue string) { s.restore(queue, state, 1, 4) }, stale: "3 had changed meanwhile",
	}
}

func setCron(s *shop, queue, spec string) string {
	_, err := s.c.SetCron(s.t.Context(), jobs.Cron{Name: "report", Spec: spec}, jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: "report.build"}})
	s.must(err)
	return "cron?name=report&queue=" + queue
}

func tagged(s *shop, queue string, n int) string {
	job := order(queue, "order.close", n, 0)
	job.Group, job.Tags = "shop-7", []string{queue}
	s.schedule(job)
	return "tag?name=" + queue
}

func (s *shop) loseWorker(queue string) {
	s.schedule(order(queue, "order.close", 1, 0))
	member := hidden.Open(s.c).Store.Queue(queue).Join("silent", time.Millisecond, store.Profile{Concurrency: 1})
	defer member.EndPop()
	_, err := member.Exchange(s.t.Context(), store.ExchangeRequest{Want: 1})
	s.must(err)
	s.awaitQueue(queue, func(q admin.Queue) bool { return q.Workers == 0 })
}

const nothing = "Nothing was changed"

var actions = map[string]action{
	"run":        {arrange: scheduledJob, button: "Run now", did: "is due now", outdate: scheduleAnew, stale: nothing},
	"reschedule": {arrange: scheduledJob, typed: "2d", button: "Reschedule", did: "is rescheduled", outdate: scheduleAnew, stale: nothing},
	"cancel":     {arrange: scheduledJob, open: "Cancel the job…", button: "Yes, remove it", did: "is cancelled", outdate: scheduleAnew, stale: nothing},
	"retry":      {arrange: deadJob, button: "Retry now", did: "is due now", outdate: scheduleAnew, stale: nothing},
	"delete":     {arrange: deadJob, open: "Delete the job…", button: "Yes, remove it", did: "is deleted", outdate: scheduleAnew, stale: nothing},

	"retry-dead":      bulkAction("retry", jobs.Dead, "Retry 3 dead jobs", "Retried"),
	"delete-dead":     bulkAction("delete", jobs.Dead, "Delete 3 dead jobs", "Deleted"),
	"retry-retrying":  bulkAction("retry", jobs.Scheduled, "Retry 3 retrying jobs", "Retried"),
	"delete-retrying": bulkAction("delete", jobs.Scheduled, "Delete 3 retrying jobs", "Deleted"),

	"pause": {
		arrange: func(s *shop, queue string) string { scheduledJob(s, queue); return "" }, button: "Pause $", did: "Paused queue",
		outdate: func(s *shop, queue string) { s.must(s.c.PauseFor(s.t.Context(), queue, time.Hour)) }, stale: nothing,
	},
	"resume": {
		arrange: func(s *shop, queue string) string { s.must(s.c.PauseFor(s.t.Context(), queue, time.Hour)); return "" }, button: "Resume $", did: "Resumed queue",
		outdate: func(s *shop, queue string) { s.must(s.c.Pause(s.t.Context(), queue)) }, stale: nothing,
	},
	"pause-group": {
		arrange: func(s *shop, queue string) string { tagged(s, queue, 1); return "queue?queue=" + queue }, button: "Pause group shop-7", did: "Paused group",
		outdate: func(s *shop, queue string) { s.must(s.c.PauseGroupFor(s.t.Context(), queue, "shop-7", time.Hour)) }, stale: nothing,
	},
	"run-cron": {
		arrange: func(s *shop, queue string) string { return setCron(s, queue, "@yearly") }, button: "Run report now", did: "Made a job",
		outdate: func(s *shop, queue string) { setCron(s, queue, "@monthly") }, stale: nothing,
	},
	"remove-cron": {
		arrange: func(s *shop, queue string) string { return setCron(s, queue, "@yearly") }, open: "Remove report…", button: "Yes, remove report", did: "Removed",
		outdate: func(s *shop, queue string) { setCron(s, queue, "@monthly") }, stale: nothing,
	},
	"cancel-tag": {
		arrange: func(s *shop, queue string) string { return tagged(s, queue, 1) }, open: "Cancel its jobs…", button: "Yes, cancel them", did: "Cancelled 1 job",
		outdate: func(s *shop, queue string) { tagged(s, queue, 2) }, stale: nothing,
	},
	"recover": {
		arrange: func(s *shop, queue string) string { s.loseWorker(queue); return "workers" }, button: "Recover 1 stuck job", did: "Recovered 1 job",
		outdate: func(s *shop, _ string) { s.loseWorker("another") }, stale: nothing,
	},
}

// prepare opens an action's page and does all but press its button, whose label it returns.
func (a *action) prepare(s *shop, b *tab, queue string) string {
	b.t.Helper()
	b.visit(a.arrange(s, queue))
	if a.open != "" {
		b.click(a.open)
	}
	if a.typed != "" {
		b.check(fmt.Sprintf(`document.querySelector("[name=when]").value = %q`, a.typed))
	}
	return strings.ReplaceAll(a.button, "$", queue)
}

// state is all that an action could change in a queue.
func (s *shop) state(queue string) string {
	ctx := s.t.Context()
	q, queueErr := admin.New(s.c).Queue(ctx, queue)
	page, listErr := s.c.List(ctx, jobs.Filter{Queue: queue}, "", 0)
	group, groupErr := s.c.Group(ctx, queue, "shop-7")
	cron, _, cronErr := admin.New(s.c).Cron(ctx, queue, "report")
	s.must(errors.Join(queueErr, listErr, groupErr, cronErr))
	return fmt.Sprint(q.Paused, q.Resumes, group.Resumes, cron.Revision, page.Jobs)
}

func TestEveryActionAppliesOnceToWhatItsPageShowed(t *testing.T) {
	t.Parallel()
	findBrowser(t)
	for name, a := range actions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
			s.delay.Store(int64(networkDelay))
			b := openTab(t, s.base)
			// The second click comes while the first is on its way, and then once the next page is there.
			for i, gap := range []time.Duration{100 * time.Millisecond, 480 * time.Millisecond} {
				b.doubleClick(a.prepare(s, b, fmt.Sprint("q", i)), gap)
				b.await(shows(a.did) + "&& !" + shows("meanwhile."))
				if n := s.changes.Swap(0); n != 1 {
					t.Errorf("clicks %v apart sent %d changes", gap, n)
				}
			}

			button := a.prepare(s, b, "stale")
			b.check(`(document.getElementById("pulse")?.click(), true)`) // which stops the refreshing
			a.outdate(s, "stale")
			before := s.state("stale")
			b.click(button)
			b.await(shows(a.stale))
			if after := s.state("stale"); after != before {
				t.Errorf("the old page changed\n%s\nto\n%s", before, after)
			}
		})
	}
}

func TestNothingMovesUnderThePointer(t *testing.T) {
	t.Parallel()
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	scheduledJob(s, "orders")
	b := openTab(t, s.base)
	b.visit("")
	at := b.aim("Pause orders")
	scheduledJob(s, "emails") // whose row would take that place
	b.await(shows("Held"))
	b.clickAt(at, 1)
	b.await(shows("Paused queue “orders”") + "&&" + shows("emails"))

	// What leaves the pointer's button where it is does show.
	b.aim("Resume orders")
	s.spread("emails", "k", 1, 776, 100*24*time.Hour)
	b.await(`document.querySelector("#content").innerText.includes("777")`)

	// Nor does a form that was begun come to mean the key's next job.
	b.visit(jobPage("orders"))
	b.tabTo("when")
	b.press("1m")
	scheduleAnew(s, "orders")
	b.await(shows("Held"))
	b.press("\r")
	b.await(shows(nothing))
}

func TestStopEndsABulkChange(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t)
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	const total = 60_000
	s.restore("orders", jobs.Dead, 1, total)
	s.delay.Store(int64(networkDelay))
	b := openTab(t, s.base)
	b.visit("delete-dead?queue=orders")
	b.click("Delete 60,000 dead jobs")
	at := b.aim("Stop")
	testredis.Eventually(t, "the next step is under way", func() bool { return s.changes.Load() > 1 })
	b.clickAt(at, 1)
	b.await(shows("Stopped after deleting"))
	q, err := admin.New(s.c).Queue(t.Context(), "orders")
	s.must(err)
	if q.Dead == 0 {
		t.Error("all were deleted")
	}
	b.check(fmt.Sprintf(`document.body.innerText.includes("deleting " + (%d).toLocaleString("en") + " jobs")`, total-q.Dead))
}

func TestTimesAreInTheBrowsersZone(t *testing.T) {
	t.Parallel()
	s := openShop(t, testredis.URL(t), web.Config{BehindLogin: true})
	b := openTab(t, s.base)
	if _, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Shanghai"}); err != nil {
		t.Fatal(err)
	}
	b.visit(scheduledJob(s, "orders"))
	b.await(shows("a time in Asia/Shanghai"))
	b.tabTo("when")
	b.press("2099-12-26 09:00\r")
	b.await(shows("rescheduled for 2099-12-26 09:00:00 +08:00"))
	s.awaitQueue("orders", func(q admin.Queue) bool { return q.NextDue.Equal(time.Date(2099, 12, 26, 1, 0, 0, 0, time.UTC)) })

	// A row's time, pasted into the filter, selects that row.
	b.visit("scheduled?queue=orders")
	b.check(`document.querySelector("[name=from]").value = document.querySelector("td:has(time)").innerText.replace("\n", " ")`)
	b.click("Filter")
	b.await(shows("1 of 1 job") + `&& document.querySelector("[name=from]").value === "2099-12-26 09:00:00 +08:00"`)
}
