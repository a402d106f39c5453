package api

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/identity"
	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

type cancelled struct {
	Found, Running bool
	Was            jobs.State
}

type rescheduled struct {
	Was jobs.State
	Due time.Time
}

type page struct {
	Jobs []view.Job
	Next string
}

func TestEveryRouteDoesItsWork(t *testing.T) {
	f := setup(t)
	const job = "/v1/queues/q/jobs/k/"
	due := time.Date(2200, 5, 2, 18, 0, 0, 0, time.UTC)
	ref := view.Ref{Queue: "q", Kind: "k", Key: "1"}

	body := `{"kind":"k","key":"1","at":"2200-05-02T20:00:00+02:00","payload":{"id":1},"headers":{"a":"b"},"max_attempts":3,"urgent":true,"start_within":"1h"`
	first := read[view.Receipt](f, 201, postJob, body+"}")
	equal(f, "first", first, view.Receipt{Ref: ref, Status: jobs.Created, Due: due, Token: first.Token})
	equal(f, "second", read[view.Receipt](f, 200, postJob, body+"}").Status, jobs.Duplicate)
	equal(f, "third", read[view.Receipt](f, 201, postJob, body+`,"replace":true}`).Status, jobs.Replaced)
	stored := f.job("1")
	equal(f, "job", stored, view.Job{
		Ref: ref, State: jobs.Scheduled, Revision: stored.Revision, Due: due,
		Payload:  view.Payload{Bytes: view.Bytes{Text: new(`{"id":1}`)}, Size: 8},
		Settings: view.Settings{Urgent: true, StartBy: due.Add(time.Hour), MaxAttempts: 3, Headers: map[string]string{"a": "b"}},
	})
	equal(f, "reschedule", read[rescheduled](f, 200, "POST "+job+"1/reschedule", `{"at":"2200-05-02T18:01:00Z"}`), rescheduled{jobs.Scheduled, due.Add(time.Minute)})
	equal(f, "cancel", read[cancelled](f, 200, "DELETE "+job+"1", ""), cancelled{Found: true, Was: jobs.Scheduled})
	equal(f, "cancel again", read[cancelled](f, 200, "DELETE "+job+"1", ""), cancelled{})
	f.refused(notFound, "/v1/find", "GET "+job+"1", "")
	f.refused(notFound, "no job", "POST "+job+"1/retry", "")
	f.checkWhoDidIt()

	f.do(200, postJob+"/bulk", `{"jobs":[{"kind":"k","key":"slow"},{"kind":"k","key":"bad"}]}`)
	release := make(chan struct{})
	stop := work(f, func(ctx context.Context, j *jobs.Job[[]byte]) error {
		if j.Key == "slow" {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return jobs.Permanent(errors.New("no luck"))
	})
	testredis.Eventually(t, "one job runs, one is dead and a mover leads", func() bool {
		q := f.queue()
		return q.Processing == 1 && q.Dead == 1 && read[struct{ Leader string }](f, 200, "GET /v1/status", "").Leader != ""
	})
	equal(f, "held", read[struct{ Workers []admin.Worker }](f, 200, "GET /v1/workers", "").Workers[0].Processing, 1)
	equal(f, "version", read[struct{ Workers []admin.Worker }](f, 200, "GET /v1/workers", "").Workers[0].Version, identity.Version())
	equal(f, "running", read[page](f, 200, "GET /v1/queues/q/jobs?state=processing", "").Jobs[0].Key, "slow")
	equal(f, "by error", read[page](f, 200, "GET /v1/queues/q/jobs?error=LUCK", "").Jobs[0].Cause, jobs.CausePermanent)
	equal(f, "errors", read[selection.ErrorList](f, 200, "GET /v1/queues/q/errors", "").Errors[0].Key, "bad")
	f.refused(conflict, "force", "POST "+job+"slow/reschedule", `{"in":"1h"}`)
	equal(f, "forced", read[rescheduled](f, 200, "POST "+job+"slow/reschedule", `{"in":"1h","force":true}`).Was, jobs.Processing)
	f.do(200, "DELETE "+job+"slow", "")
	close(release)
	found := read[view.Findings](f, 200, "GET /v1/find?key=bad", "")
	equal(f, "findings", fmt.Sprint(found.Jobs[0].State, " ", found.History[0].Error), "dead no luck")
	equal(f, "history", len(read[struct{ History []view.Event }](f, 200, "GET /v1/queues/q/history?limit=2&kind=k", "").History), 2)
	stop()

	equal(f, "dry run", read[step](f, 200, postJob+"/retry", `{"dry_run":true}`).Count, 1)
	equal(f, "retry", read[rescheduled](f, 200, "POST "+job+"bad/retry", "").Was, jobs.Dead)
	equal(f, "cancel many", read[step](f, 200, postJob+"/cancel", `{"kind":"*"}`).Count, 1)
	f.do(200, "GET /v1/openapi.yaml", "")
	f.changeFlow()
	f.changeGroups()
	f.followAJob()
	f.changeCron()
	for _, route := range Routes() {
		if !f.succeeded[route.Method+" "+route.Path] {
			t.Errorf("%s %s was not tried", route.Method, route.Path)
		}
	}
}

func (f *fixture) changeFlow() {
	flow := func() string {
		q := read[struct{ Queues []admin.Queue }](f, 200, "GET /v1/queues", "").Queues[0]
		return fmt.Sprintf("%t %t %q %d %d", q.Paused, !q.Resumes.IsZero(), q.Rate, q.Burst, q.Concurrency)
	}
	for _, c := range [][3]string{
		{"POST /pause", `{"for":"1h"}`, `true true "" 0 0`},
		{"POST /pause", ``, `true false "" 0 0`},
		{"POST /resume", ``, `false false "" 0 0`},
		{"PATCH /limits", `{"rate":"5/10m","burst":2,"concurrency":1000000000}`, `false false "5/10m" 2 1000000000`},
		{"PATCH /limits", `{"concurrency":3}`, `false false "5/10m" 2 3`},
		{"PATCH /limits", `{"rate":"none"}`, `false false "" 0 3`},
		{"PATCH /limits", `{"concurrency":0}`, `false false "" 0 0`},
	} {
		f.do(204, strings.Replace(c[0], " ", " /v1/queues/q", 1), c[1])
		equal(f, c[0]+" "+c[1], flow(), c[2])
	}
}

func (f *fixture) changeCron() {
	const path = " /v1/queues/q/cron/nightly%2Freport"
	set := read[view.Cron](f, 200, "PUT"+path, `{"spec":"30 3 * * *","zone":"Asia/Tokyo","skip_missed":true,"skip_overlap":true,
		"kind":"k","payload":[1],"headers":{"a":"b"},"max_attempts":2,"urgent":true,"start_within":60}`)
	equal(f, "first tick", set.Next[0].Format("15:04Z07:00"), "03:30+09:00")
	f.do(200, "GET"+path, "")
	listed := read[struct{ Cron []view.Cron }](f, 200, "GET /v1/cron", "").Cron
	equal(f, "cron", listed, []view.Cron{{
		Queue: "q", Name: "nightly/report", Spec: "30 3 * * *", Zone: "Asia/Tokyo", SkipMissed: true, SkipOverlap: true, Next: listed[0].Next, Revision: set.Revision,
		Kind: "k", Payload: view.Payload{Bytes: view.Bytes{Text: new("[1]")}, Size: 3},
		Settings: view.Settings{Headers: map[string]string{"a": "b"}, MaxAttempts: 2, Urgent: true, StartWithin: "1m0s"}, StartWithinSeconds: 60,
	}})
	equal(f, "run", f.job(url.PathEscape(read[view.Ref](f, 201, "POST"+path+"/run", "").Key)).State, jobs.Ready)
	equal(f, "remove", read[cancelled](f, 200, "DELETE"+path, "").Found, true)
	equal(f, "remove again", read[cancelled](f, 200, "DELETE"+path, "").Found, false)
}

func TestACancelCanInterrupt(t *testing.T) {
	f := setup(t)
	f.do(201, postJob, `{"kind":"k","key":"1"}`)
	began := make(chan context.Context, 1)
	work(f, func(ctx context.Context, _ *jobs.Job[[]byte]) error {
		began <- ctx
		<-ctx.Done()
		return nil
	})
	ctx := <-began
	equal(f, "cancel", read[cancelled](f, 200, "DELETE /v1/queues/q/jobs/k/1?interrupt=true", ""), cancelled{true, true, jobs.Processing})
	testredis.Eventually(t, "the handler's context ends", func() bool { return ctx.Err() != nil })
}

func TestPayloadsAreKeptByteForByte(t *testing.T) {
	f := setup(t)
	for given, want := range map[string]string{
		`"payload": { "id":  9007199254740993, "id": 1.10, "s": "<\u00e9\ud800>" } `: `{ "id":  9007199254740993, "id": 1.10, "s": "<\u00e9\ud800>" }`,
		`"payload":123456789012345678901234567890`:                                   `123456789012345678901234567890`,
		`"payload":"a \"b\"\n\ud83d\ude00\ufffd\\ud800"`:                             "a \"b\"\n😀\uFFFD\\ud800",
		`"payload":"{\"id\":1}"`:                                                     `{"id":1}`,
		`"payload":""`:                                                               ``,
		`"payload":null,"payload_base64":"/wA="`:                                     "\xff\x00",
		`"payload_json":"hello"`:                                                     `"hello"`,
	} {
		key := read[view.Receipt](f, 201, postJob, `{"kind":"k",`+given+`}`).Key
		shown := f.job(key).Payload
		stored, _, err := f.c.Get(t.Context(), jobs.Ref{Queue: "q", Kind: "k", Key: key})
		if shown.Text != nil {
			shown.Base64 = []byte(*shown.Text)
		}
		if err != nil || string(stored.Payload) != want || string(shown.Base64) != want {
			t.Errorf("%s: want %q, stored %q, shown %q, %v", given, want, stored.Payload, shown.Base64, err)
		}
	}
	key := read[view.Receipt](f, 201, postJob, `{"kind":"k","payload":"`+strings.Repeat(`\u0000`, 1<<20)+`"}`).Key
	equal(f, "the largest payload", f.job(key).Size, 1<<20)
}

func TestATypedHandlerGetsWhatCurlSent(t *testing.T) {
	f := setup(t)
	type order struct{ ID int64 }
	got := make(chan order, 1)
	work(f, func(_ context.Context, j *jobs.Job[order]) error {
		got <- j.Args
		return nil
	})
	receipt := read[view.Receipt](f, 201, postJob, `{"kind":"k","key":9007199254740993,"in":0.01,"payload":{"id":9007199254740993}}`)
	equal(f, "key", receipt.Key, "9007199254740993")
	equal(f, "arguments", <-got, order{9007199254740993})
}

func TestTimes(t *testing.T) {
	f := setup(t)
	for _, at := range []string{`"2200-01-01T01:00:00+01:00"`, `7258118400`, `7258118400000`, `"7258118400"`} {
		equal(f, at, read[view.Receipt](f, 201, postJob, `{"kind":"k","at":`+at+`}`).Due, time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
	}
	now := func() time.Time { return must(admin.New(f.c).Queue(t.Context(), "q")).Now }
	for _, in := range []string{`"1d12h"`, `129600`, `1.296e5`} {
		before := now()
		from := read[view.Receipt](f, 201, postJob, `{"kind":"k","in":`+in+`}`).Due.Add(-36 * time.Hour)
		if after := now().Add(time.Millisecond); from.Before(before) || from.After(after) {
			t.Errorf("in %s counts from %s, not from between %s and %s", in, from, before, after)
		}
	}
}

func TestAnyNameWorks(t *testing.T) {
	f := setup(t)
	for _, name := range []string{"a/b", "/", "//a/", ".", "..", "../x", "100%", "%2F", "a b+c", "?#&=;", "订单/é", `a\b:c`, "-", "bulk", "retry"} {
		segment := url.PathEscape(name)
		f.do(201, "POST /v1/queues/"+segment+"/jobs", fmt.Sprintf(`{"kind":%q,"key":%[1]q,"in":"1h"}`, name))
		inPath := fmt.Sprintf("/v1/queues/%s/jobs/%[1]s/%[1]s", segment)
		inQuery := "/v1/queues/-/jobs/-/-?" + url.Values{"queue": {name}, "kind": {name}, "key": {name}}.Encode()
		for _, path := range []string{inPath, inQuery} {
			equal(f, path, read[view.Job](f, 200, "GET "+path, "").Ref, view.Ref{Queue: name, Kind: name, Key: name})
		}
		f.do(200, "POST "+inPath+"/retry", "")
		equal(f, "cancel "+name, read[cancelled](f, 200, "DELETE "+inPath, "").Found, true)
	}
	// As curl sends it.
	equal(f, "segments", segmentsOf(must(url.ParseRequestURI("/订单%2F1/x"))), []string{"", "订单/1", "x"})
}
