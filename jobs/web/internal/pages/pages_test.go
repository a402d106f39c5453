package pages

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

const ok = http.StatusOK

func TestEmptyPages(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	for page, text := range map[string]string{
		"": "No queues yet", "scheduled": "No scheduled jobs", "ready": "No ready jobs", "processing": "No processing jobs",
		"dead": "No dead jobs", "workers": "No worker is running", "cron": "no recurring jobs", "search": "A key",
		"search?q=1": "No job has had this key", "job?kind=a&key=1": "no such job", "retry-dead": "No dead jobs to change",
		"errors": "No dead or retrying jobs", "tag": "a tag's whole name", "tag?name=a": "No job has this tag", "queue": "0 workers",
	} {
		v.get(page).has(ok, text, "No mover leads").lacks("Sign out")
	}
	v.get("nowhere").has(http.StatusNotFound, "no such page")
	v.get("pause?queue=orders").has(http.StatusNotFound)
	v.get("job").has(http.StatusBadRequest)
	v.get("dead?cursor=nonsense").has(ok) // the cursor is dropped with the choice of a queue
	v.get("dead?queue=orders&cursor=nonsense").has(http.StatusBadRequest, "start again")
	v.get("search?q="+strings.Repeat("k", 600)).has(http.StatusBadRequest, "512")
	v.get("?did=Call+this+number").lacks("Call this")
	if got := v.get("static/live.js").has(ok).header.Get("Content-Type"); !strings.HasPrefix(got, "text/javascript") {
		t.Errorf("the script's type is %q", got)
	}
}

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{SignOut: true})
	v.schedule(jobs.Request{Ref: ref("close", "1"), In: 10 * time.Minute})
	first := v.get("").has(ok, "Queue orders has no worker", "dueq worker --queue orders", "All011", "Sign out")
	page := v.post(first.find("pause"), nil).has(ok, "Paused queue “orders”")
	if !v.orders().Paused {
		t.Error("the queue is not paused")
	}
	v.post(first.find("pause"), nil).has(ok, "Nothing was changed")
	v.post(page.find("resume"), nil).has(ok, "Resumed queue “orders”")
	if v.orders().Paused {
		t.Error("the queue is still paused")
	}

	// Ending a handler's pause of a minute is not ending a colleague's.
	v.must(v.c.PauseFor(t.Context(), "orders", time.Minute))
	page = v.get("")
	v.must(v.c.Pause(t.Context(), "orders"))
	v.post(page.find("resume"), nil).has(ok, "Nothing was changed")
	if !v.orders().Paused {
		t.Error("a pause was ended that the page did not show")
	}
}

func TestFiltersAndPaging(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	var requests []jobs.Request
	for i := range 2*pageSize + 2 {
		requests = append(requests, jobs.Request{Ref: ref([]string{"close", "remind"}[i%2], fmt.Sprintf("n%03d", i)), In: time.Duration(i+1) * time.Hour})
	}
	v.schedule(requests...)
	page := v.get("scheduled?kind=cl*").has(ok, "51 of 102 jobs in orders match", "n000", "n098").lacks("n001", "n100")
	v.get(page.find("cursor=")).has(ok, "n100", "First page").lacks("n098", "n101", "cursor=")
	v.get("scheduled?prefix=n01").has(ok, "n010", "n019").lacks("n009", "n020")
	v.get("scheduled?from=90m&to=in+210m").has(ok, "n001", "n002").lacks("n000", "n003")
	v.get("scheduled?queue=orders&zone=UTC&prefix=n01+&kind=%C2%A0close").has(ok, "5 of 102 jobs")
	v.get("scheduled?from=90m").has(ok, "101 of 102 jobs")
	v.get("scheduled?error=timeout").has(ok, "No scheduled jobs match")
	if page := v.get("scheduled?from=soonish").has(http.StatusBadRequest, "2h ago"); !strings.Contains(page.html, `value="soonish"`) {
		t.Error("the form lost what was typed")
	}
}

func TestJobActions(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"1", "a/../b?c=d&e#f%2F +", "заказ 注文", "a\rb\n\x1b"} {
		v := visit(t, Config{})
		v.schedule(jobs.Request{Ref: ref("close", key), In: time.Hour, Payload: []byte("\x00<b>")})
		page := v.get(v.get("search?q="+url.QueryEscape(key)).has(ok, "due in").find(`/job\?`)).has(ok, "00 3c 62 3e")
		if file := v.get(page.find("/payload")); file.html != "\x00<b>" || file.header.Get("Content-Type") != "application/octet-stream" {
			t.Errorf("the download is %q, as %s", file.html, file.header.Get("Content-Type"))
		}
		for _, when := range []string{"", "soonish", "2020-01-01 10:00", "-1h", strings.Repeat("1", 2*maxForm)} {
			v.post(page.find("/reschedule"), url.Values{"when": {when}}).has(http.StatusBadRequest)
		}
		page = v.post(page.find("/reschedule"), url.Values{"when": {"2099-05-02T12:00:00+02:00"}}).has(ok, "is rescheduled for 2099-05-02 10:00:00 +00:00")
		page = v.post(page.find("/run"), nil).has(ok, "is due now", "the queue has no worker")
		v.post(page.find("/cancel"), nil).has(ok, "is cancelled", "The job was cancelled")
		v.post(page.find("/cancel"), nil).has(ok, "Nothing was changed: the job ended")
	}
}

func TestAnOldPageLeavesANewJobAlone(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	job := ref("close", "1")
	v.makeDead(jobs.Request{Ref: job}, jobs.Request{Ref: ref("close", "2")})
	old := v.get(jobLink("job", job))
	v.schedule(jobs.Request{Ref: job, In: time.Hour})
	for _, action := range []string{"/run", "/reschedule", "/cancel"} {
		v.post(old.find(action), url.Values{"when": {"1m"}}).has(ok, "Nothing was changed", "It is scheduled now")
	}
	v.post(jobLink("cancel", job), nil).has(http.StatusConflict, "Reload it")
	if q := v.orders(); q.Scheduled != 1 || q.NextDue.Sub(q.Now) < 50*time.Minute {
		t.Errorf("the new job was changed: %+v", q)
	}
	v.post(v.get(jobLink("job", ref("close", "2"))).find("/cancel"), nil).has(ok, "is deleted", "The job was deleted")
}

func TestTimesAreInTheViewersZone(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.moveTo("Asia/Shanghai")
	v.schedule(jobs.Request{Ref: ref("close", "1"), In: time.Hour})
	page := v.get(jobLink("job", ref("close", "1"))).has(ok, "a time in Asia/Shanghai")
	page = v.post(page.find("/reschedule"), url.Values{"when": {"2099-12-26 09:00"}}).has(ok, "rescheduled for 2099-12-26 09:00:00 +08:00")
	if due := v.orders().NextDue; !due.Equal(time.Date(2099, 12, 26, 1, 0, 0, 0, time.UTC)) {
		t.Errorf("the job is due %v", due)
	}
	v.get("scheduled?queue=orders").has(ok, "2099-12-26 09:00:00 +08:00")
	// A form is read in the zone that it named, and a filter's address in none.
	v.post(page.find("/reschedule"), url.Values{"when": {"2099-12-26 09:00"}, "zone": {"America/Chicago"}}).has(ok, "2099-12-26 23:00:00 +08:00")
	if at := v.get("scheduled?queue=orders&zone=Asia/Shanghai&from=2099-12-26").at; at.Query().Get("from") != "2099-12-26 00:00:00 +08:00" {
		t.Errorf("the filter's address is %s", at)
	}
	v.moveTo("../nowhere")
	v.get("scheduled?queue=orders").has(ok, "2099-12-26 15:00:00 +00:00")
}

func TestAHistoryThatCannotBeReadIsNotEmpty(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t) // the embedded server answers XLEN twice for a key of the wrong type
	v := visit(t, Config{})
	v.schedule(jobs.Request{Ref: ref("close", "living"), In: time.Hour})
	history := hidden.Open(v.c).Store.Namespace + ":{orders}:history"
	testredis.Do(t, history, "SET", history, "junk")
	v.get("search?q=1").has(ok, "incomplete", "Nothing that could be searched").lacks("never scheduled")
	v.get(jobLink("job", ref("close", "1"))).has(ok, "the history cannot be read")
	v.get(jobLink("job", ref("close", "living"))).has(ok, "incomplete", "scheduled")
}

func TestCronActions(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	set := func(spec string) {
		_, err := v.c.SetCron(t.Context(), jobs.Cron{Name: "report", Spec: spec, Zone: "America/Chicago"}, jobs.Request{Ref: jobs.Ref{Queue: "orders", Kind: "k"}})
		v.must(err)
	}
	set("0 9 1 1 *")
	page := v.get(v.get("search?q=report").has(ok, "a recurring job").lacks("never scheduled").find(`cron\?`)).has(ok, "01-01 09:00:00 -06:00")
	v.post(page.find("run-cron"), nil).has(ok, "Made a job of “report”")
	v.post(page.find("run-cron"), nil).has(ok, "Nothing was changed")
	if v.orders().Ready != 1 {
		t.Errorf("%d jobs were made, want 1", v.orders().Ready)
	}
	set("0 10 1 1 *")
	page = v.post(page.find("remove-cron"), nil).has(ok, "Nothing was changed", "0 10 1 1 *")
	v.post(page.find("remove-cron"), nil).has(ok, "Removed the recurring job “report”", "no recurring job")
}

func TestGroupsAndTags(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	member := func(key, group string) jobs.Request {
		return jobs.Request{Ref: ref("close", key), Settings: jobs.Settings{Group: group, Tags: []string{"campaign:7"}}}
	}
	v.schedule(member("1", "small"), member("2", "large"), member("3", "large"))
	page := v.post(v.get("queue?queue=orders").find("pause.*group=large"), nil).has(ok, "Paused group “large” of queue “orders”", "It is paused until it is resumed")
	v.post(page.find("resume.*group=large"), nil).has(ok, "Resumed group “large”").lacks("It is paused")
	v.get("queue?queue=orders&group=small+").has(ok, "One group", "small").lacks("large")

	page = v.get(v.get("search?q=campaign:7").find(`tag\?`)).has(ok, "0 of 3 jobs ended")
	v.schedule(member("4", "small"))
	fresh := v.post(page.find("cancel-tag"), nil).has(ok, "Nothing was changed", "gained 1 job", "0 of 4")
	v.schedule(member("5", "small"))
	v.post(fresh.find("cancel-tag"), url.Values{"newer": {"on"}}).has(ok, "Cancelled 5 jobs", "5 of 5 jobs ended")
}

func TestAJobsTimeline(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	job, shipped, signed := ref("close", "1"), jobs.DefineSignal[string]("shipped"), jobs.DefineSignal[bool]("signed")
	v.schedule(jobs.Request{Ref: job})
	v.work(func(ctx context.Context, _ *jobs.Job[[]byte]) error {
		_, stepErr := jobs.Step(ctx, "charge", func(context.Context) (string, error) { return "ch_77", nil })
		jobs.Progress(ctx, 2, 3)
		_, _, shipErr := shipped.Wait(ctx, time.Hour)
		_, _, signErr := signed.Wait(ctx, time.Hour)
		return cmp.Or(stepErr, shipErr, signErr, jobs.SetResult(ctx, "<delivered>"))
	})
	await := func(text string) shown {
		testredis.Eventually(t, text, func() bool { return strings.Contains(v.get(jobLink("job", job)).text, text) })
		return v.get(jobLink("job", job))
	}
	await("Waits for the signal shipped")
	_, err := shipped.Send(t.Context(), v.c, job, "parcel-9")
	v.must(err)
	await("Waits for the signal signed").has(ok, "step charge", "ch_77", "signal shipped", "parcel-9", "wait signed", "2 of 3", "parked")
	_, err = signed.Send(t.Context(), v.c, job, true)
	v.must(err)
	await("The job was done").has(ok, "result", "delivered")
}

func TestSearchForgivesPastedSpace(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.schedule(jobs.Request{Ref: ref("close", "123"), In: time.Hour})
	v.get("search?q=+123%09").has(ok, "What became of 123", "due in")
	if page := v.get("search?q=a%C2%ADb"); !strings.Contains(page.html, "value=\"a\u00adb\"") {
		t.Error("the box does not have the text that was sought")
	}
}

func TestRunningJob(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.schedule(jobs.Request{Ref: ref("close", "7001")})
	started, interrupted := make(chan struct{}), make(chan struct{})
	v.work(func(ctx context.Context, _ *jobs.Job[[]byte]) error {
		close(started)
		<-ctx.Done()
		close(interrupted)
		return nil
	})
	<-started
	page := v.get(v.get("workers").has(ok, "1 of 100", "7001").find(`/job\?`)).has(ok, "Running for").lacks("Run now")
	v.post(strings.Replace(page.find("/cancel"), "cancel", "run", 1), nil).has(ok, "the job is running")
	v.post(page.find("/cancel"), url.Values{"interrupt": {"on"}}).has(ok, "Its handler had begun")
	select {
	case <-interrupted:
	case <-time.After(30 * time.Second):
		t.Error("the handler was not interrupted")
	}
}

func TestStuckWorker(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.schedule(jobs.Request{Ref: ref("close", "7001"), Settings: jobs.Settings{Urgent: true, StartWithin: time.Hour}})
	v.claimAndDie()
	v.get(jobLink("job", ref("close", "7001"))).has(ok, "Stuck", "urgent", "Must start by")
	page := v.get("workers").has(ok, "lease ended", "Recover 1 stuck job")
	v.post(page.find("recover"), nil).has(ok, "Recovered 1 job")
	v.post(page.find("recover"), nil).has(ok, "Nothing was changed")
	v.get(jobLink("job", ref("close", "7001"))).has(ok, "ready", "Crashes1", "recovered")
}

func TestReadOnly(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{ReadOnly: true})
	v.makeDead(jobs.Request{Ref: ref("close", "1"), Payload: []byte("declined")})
	for _, page := range []string{"", "dead", "workers", "queue?queue=orders", jobLink("job", ref("close", "1"))} {
		v.get(page).has(ok, "read-only").lacks(`method="post"`, "-dead")
	}
	for _, action := range []string{"pause", "resume", "run", "reschedule", "cancel", "recover", "retry-dead", "delete-dead", "delete-retrying", "run-cron", "remove-cron", "cancel-tag"} {
		v.post(jobLink(action, ref("close", "1"), "to", "1h"), url.Values{"when": {"1h"}}).has(http.StatusForbidden)
	}
	if q := v.orders(); q.Dead != 1 || q.Paused {
		t.Errorf("the queue has changed: %+v", q)
	}
}

func TestRedisAway(t *testing.T) {
	t.Parallel()
	v := visitAt(t, fmt.Sprintf("redis://:hunter2@127.0.0.1:%d", testredis.FreePort(t)), Config{})
	v.get("").has(http.StatusServiceUnavailable, "Redis is away").lacks("hunter2", "No mover leads")
}

func TestLogin(t *testing.T) {
	t.Parallel()
	for asked, want := range map[string][2]string{
		"/":                  {"./login", "./"},
		"/job?key=a%2Fb&x=1": {"./login", "./job?key=a%2Fb&amp;x=1"},
	} {
		w := httptest.NewRecorder()
		Login(w, httptest.NewRequest(http.MethodGet, asked, nil), "")
		page := w.Body.String()
		if w.Code != http.StatusUnauthorized || !strings.Contains(page, `action="`+want[0]+`"`) || !strings.Contains(page, `name="next" value="`+want[1]+`"`) {
			t.Errorf("%s: status %d, want a form for %q:\n%s", asked, w.Code, want, page)
		}
	}
}
