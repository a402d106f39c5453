package pages

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

const ok = http.StatusOK

func TestEmptyPages(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	for page, text := range map[string]string{
		"": "No queues yet", "scheduled": "No scheduled jobs", "ready": "No ready jobs", "processing": "No processing jobs",
		"dead": "No dead jobs", "workers": "No worker is running", "cron": "no recurring jobs", "search": "A whole key",
		"search?q=1": "No job has this key", "job?kind=a&key=1": "no such job", "retry-dead": "No dead jobs to change",
	} {
		v.get(page).has(ok, text, "No mover leads").lacks("Sign out")
	}
	v.get("a/b/c").has(http.StatusNotFound, "no such page")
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
	page := v.get("").has(ok, "Queue orders has no worker", "no mover", "All011", "Sign out")
	page = v.post(page.find("pause"), nil).has(ok, "The queue is paused")
	if !v.orders().Paused {
		t.Error("the queue is not paused")
	}
	v.post(page.find("resume"), nil).has(ok, "The queue is resumed")
	if v.orders().Paused {
		t.Error("the queue is still paused")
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
	page := v.get("scheduled?kind=cl*").has(ok, "102 jobs in orders", "n000", "n098").lacks("n001", "n100")
	v.get(page.find("cursor=")).has(ok, "n100", "First page").lacks("n098", "n101", "cursor=")
	v.get("scheduled?prefix=n01").has(ok, "n010", "n019").lacks("n009", "n020")
	v.get("scheduled?from=90m&to=in+210m").has(ok, "n001", "n002").lacks("n000", "n003")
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
		reschedule, run, cancel := page.find("/reschedule"), page.find("/run"), page.find("/cancel")
		for _, when := range []string{"", "soonish", "2020-01-01 10:00", "-1h", strings.Repeat("1", 2*maxForm)} {
			v.post(reschedule, url.Values{"when": {when}}).has(http.StatusBadRequest)
		}
		v.get(jobLink("job", ref("close", key))).has(ok, "scheduled")
		v.post(reschedule, url.Values{"when": {"2099-05-02T12:00:00+02:00"}}).has(ok, "is rescheduled", "2099-05-02 10:00:00 UTC")
		v.post(run, nil).has(ok, "is due now", "the queue has no worker")
		v.post(cancel, nil).has(ok, "is cancelled", "last outcome was cancelled")
		v.post(run, nil).has(ok, "Nothing was changed")
		v.post(cancel, nil).has(ok, "Nothing was changed")
	}
}

func TestSearchForgivesPastedSpace(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.schedule(jobs.Request{Ref: ref("close", "123"), In: time.Hour})
	v.get("search?q=+123%09").has(ok, "What became of 123", "due in")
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
	v.post(jobLink("run", ref("close", "7001")), nil).has(ok, "the job is running")
	v.post("recover", nil).has(ok, "Recovered 0 jobs", "7001")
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
	v.schedule(jobs.Request{Ref: ref("close", "7001"), Urgent: true, StartWithin: time.Hour})
	// A pool that claims the job and is never heard of again.
	member := (*hidden.Open(v.c)).Queue("orders").Join("silent", 200*time.Millisecond, store.Profile{Concurrency: 1})
	defer member.EndAwait()
	if _, err := member.Exchange(t.Context(), store.ExchangeRequest{Want: 1}); err != nil {
		t.Fatal(err)
	}
	testredis.Eventually(t, "the lease to end", func() bool { return v.orders().Workers == 0 })
	v.get(jobLink("job", ref("close", "7001"))).has(ok, "Stuck", "urgent", "Must start by")
	page := v.get("workers").has(ok, "lease ended", "version unknown, reads format 1", "Recover 1 stuck job")
	v.post(page.find("recover"), nil).has(ok, "Recovered 1 job")
	v.get(jobLink("job", ref("close", "7001"))).has(ok, "ready", "Crashes1", "recovered")
}

func TestReadOnly(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{ReadOnly: true})
	v.makeDead(jobs.Request{Ref: ref("close", "1"), Payload: []byte("declined")})
	for _, page := range []string{"", "dead", "workers", jobLink("job", ref("close", "1"))} {
		v.get(page).has(ok, "read-only").lacks(`method="post"`, "-dead")
	}
	for _, action := range []string{"pause", "resume", "run", "reschedule", "cancel", "recover", "retry-dead", "delete-dead"} {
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
		"/a/b/c":             {"./../../login", "./a/b/c"},
	} {
		w := httptest.NewRecorder()
		Login(w, httptest.NewRequest(http.MethodGet, asked, nil), false)
		page := w.Body.String()
		if w.Code != http.StatusUnauthorized || !strings.Contains(page, `action="`+want[0]+`"`) || !strings.Contains(page, `name="next" value="`+want[1]+`"`) {
			t.Errorf("%s: status %d, want a form for %q:\n%s", asked, w.Code, want, page)
		}
	}
}
