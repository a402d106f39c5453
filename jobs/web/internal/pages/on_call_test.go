package pages

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/doctor"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/pool"
)

func visitShop(t *testing.T) *visitor {
	t.Parallel()
	v := visit(t, Config{})
	v.background(func(ctx context.Context) error { return mover.Run(ctx, v.c, mover.Config{}) })
	return v
}

// comesTo waits until the overview has a tone and a text, and checks that the doctor agrees.
func (v *visitor) comesTo(tone, text string) (p shown) {
	v.t.Helper()
	testredis.Eventually(v.t, "the overview is "+tone+" and says "+text, func() bool {
		p = v.get("")
		return strings.Contains(p.html, `class="verdict `+tone) && strings.Contains(p.text, text)
	})
	found, err := admin.New(v.c).Diagnose(v.t.Context())
	v.must(err)
	if hasProblem := slices.ContainsFunc(found, func(d doctor.Finding) bool { return d.Queue != "" && d.Status == doctor.SeverityProblem }); hasProblem != (tone == bad) {
		v.t.Errorf("the overview is %s, and the doctor finds %+v", tone, found)
	}
	return p
}

func TestTheOverviewIsGreenOnlyWhileJobsSucceed(t *testing.T) {
	v := visitShop(t)
	var failure atomic.Pointer[error]
	v.work(func(context.Context, *jobs.Job[[]byte]) error { return *failure.Load() })
	fail := func(err error) {
		failure.Store(&err)
		for i := range 20 {
			v.schedule(jobs.Request{Ref: ref("order.close", fmt.Sprint(i))})
		}
	}
	mend := func(state jobs.State) {
		failure.Store(new(error))
		_, err := v.c.RetryAll(t.Context(), jobs.Filter{Queue: "orders", State: state})
		v.must(err)
		testredis.Eventually(t, "all are done", func() bool { return v.orders().Totals[jobs.EventDone] == 20 })
		v.comesTo(good, "All jobs are on time")
	}

	fail(jobs.RetryAfter(time.Hour, errors.New("the bank is away")))
	p := v.comesTo(bad, "20 jobs to retry").has(200, "Queue orders: jobs are failing", "The commonest error: the bank is away")
	v.get(p.find(`errors\?queue`)).has(200, "the bank is away")
	v.get("errors").has(200, "the bank is away")
	mend(jobs.Retrying)

	fail(jobs.Permanent(errors.New("Class Order not found\n#0 worker.php(12)\n#1 {main}")))
	v.comesTo(bad, "20 jobs died in the last 15 minutes").has(200, "jobs are dying", "The commonest error: Class Order not found")
	for _, page := range []string{"dead?queue=orders", "errors", "search?q=1"} {
		if p := v.get(page).has(200, "Class Order not found"); strings.Contains(p.text, "worker.php") {
			t.Errorf("%s has more than the first line: %s", page, p.text)
		}
	}
	v.get("job?queue=orders&kind=order.close&key=1").has(200, "#0 worker.php(12)")

	failure.Store(new(jobs.RetryAfter(time.Hour, errors.New("the bank is away"))))
	for i := range 30 {
		v.schedule(jobs.Request{Ref: ref("order.close", fmt.Sprint("later-", i))})
	}
	testredis.Eventually(t, "more jobs retry than died", func() bool { return v.orders().Retrying == 30 })
	v.get("").has(200, "jobs are dying", "The commonest error: Class Order not found")
}

func TestAHandlerThatFailsToStartIsNamed(t *testing.T) {
	v := visitShop(t)
	var (
		r      jobs.Registry
		broken atomic.Pointer[error]
	)
	broken.Store(new(errors.New("exit status 255: Parse error in worker.php\nStack trace")))
	r.HandleMatch("*", func(context.Context, *jobs.Job[[]byte]) error { return nil }, jobs.Queue("orders"))
	v.background(func(ctx context.Context) error {
		return pool.Run(ctx, v.c, &r, pool.Config{Ready: func() error { return *broken.Load() }})
	})
	v.comesTo(bad, "the handler fails to start") // even while it has no job
	v.schedule(jobs.Request{Ref: ref("k", "1"), At: time.Now().Add(-time.Hour)})
	if p := v.comesTo(bad, "Parse error in worker.php"); strings.Contains(p.text, "more workers") {
		t.Error(p.text)
	}
	v.get("workers").has(200, "the handler fails to start", "Parse error in worker.php Stack trace")
	v.get("search?q=1").has(200, "but the handler fails to start")

	broken.Store(new(error))
	v.comesTo(good, "All jobs are on time")
	testredis.Eventually(t, "the job is done", func() bool { return v.orders().Totals[jobs.EventDone] == 1 })
}

func TestAskingAboutAnOrder(t *testing.T) {
	v := visitShop(t)
	v.work(func(context.Context, *jobs.Job[[]byte]) error { return nil })
	v.schedule(jobs.Request{Ref: ref("k", "订单-10042")}, jobs.Request{Ref: ref("k", "SO-Abc"), In: time.Hour, Payload: []byte(`{"name":"\u5f20\u4e09 \ud83d\ude00\u202e a\/b \\u5f20"}`)})
	testredis.Eventually(t, "the job is done", func() bool { return v.orders().Totals[jobs.EventDone] == 1 })

	for i := range 30 {
		v.schedule(jobs.Request{Ref: ref("k", fmt.Sprint("mail-10042", i)), In: time.Hour})
	}
	for _, typed := range []string{"10042", "#10042"} {
		p := v.get("search?q="+url.QueryEscape(typed)).has(200, "No job has exactly this key", "订单-10042", "and so are more")
		v.get(p.find(`job\?`)).has(200, "订单-10042 done", "The job was done")
	}
	v.get("search?q=99999").has(200, "No job has had this key")
	job := v.get(v.get("search?q=so-abc").find(`job\?`)).has(200, `"张三 😀\u202e a/b \\u5f20"`)

	job = v.post(job.find(`^./reschedule`), url.Values{"when": {"2d"}}).has(200, "rescheduled", "token test")
	v.post(job.find(`^./cancel`), nil).has(200, "SO-Abc cancelled", "by token test")
}

func TestLimitsAndCronsAreChangedOnThePages(t *testing.T) {
	v := visitShop(t)
	v.must(v.c.SetRate(t.Context(), "orders", jobs.Rate{Starts: 5, Per: time.Second, Burst: 40}))
	form := v.get("queue?queue=orders").find(`^./limit`)
	v.post(form, url.Values{"rate": {"5/s"}, "concurrency": {"ten"}}).has(400, "give a whole number")
	page := v.post(form, url.Values{"rate": {"5/s"}, "concurrency": {" 10 "}, "capacity": {""}}).has(200, "are set")
	if q := v.orders(); q.Rate != "5/s" || q.Burst != 40 || q.Concurrency != 10 {
		t.Errorf("got %+v", q.Flow)
	}
	v.post(form, url.Values{"rate": {"1/s"}}).has(200, "Nothing was changed")
	page = v.post(page.find(`^./limit`), url.Values{"rate": {"6/s"}, "burst": {"40"}}).has(200, `are set`)
	if q := v.orders(); q.Rate != "6/s" || q.Burst != 40 || !strings.Contains(page.html, `name="burst" value="40"`) {
		t.Errorf("got %+v", q.Flow)
	}
	v.post(page.find(`^./limit`), url.Values{"burst": {"40"}, "rate": {""}, "concurrency": {"10"}}).has(200, "are set")
	v.get("activity").has(200, "token test", "Removed the rate", "Set the concurrency limit to 10")

	_, err := v.c.SetCron(t.Context(), jobs.Cron{Name: "sync", Spec: "@every 1s"}, jobs.Request{Ref: ref("k", "")})
	v.must(err)
	page = v.post(v.get("cron").find(`pause-cron`), nil).has(200, "Paused “sync”")
	made := v.orders().Ready
	testredis.Eventually(t, "ticks are skipped", func() bool { return strings.Contains(v.get("cron").text, "ticks skipped") })
	if now := v.orders().Ready; now != made {
		t.Errorf("the paused cron has made %d jobs", now-made)
	}
	v.post(page.find(`pause-cron`), nil).has(200, "Resumed “sync”")
	testredis.Eventually(t, "it makes a job", func() bool { return v.orders().Ready > made })
}
