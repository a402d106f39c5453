package api

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	f := setup(t)
	for body, text := range map[string]string{
		``:                         "kind is empty",
		`kind=k`:                   "not one JSON object",
		`{"kind":"k"`:              "not one JSON object",
		`{"kind":"k"}{"kind":"k"}`: "not one JSON object",
		`[{"kind":"k"}]`:           "give a JSON object",
		`null`:                     "give a JSON object",
		"{\"kind\":\"\xff\"}":      "not UTF-8",
		strings.Repeat("[", 1e6):   "not one JSON object",
	} {
		f.refused(invalid, text, postJob, body)
	}
	for fields, text := range map[string]string{
		`"delay":"1h"`:                          `unknown field "delay"`,
		`"In":"1h"`:                             `unknown field "In"`,
		`"in":"1h","in":"2h"`:                   "twice",
		`"in":0,"at":7258118400`:                "not both",
		`"in":"600 x"`:                          "a number and a unit",
		`"in":true`:                             "in: give a duration",
		`"in":1e30`:                             "too long",
		`"at":""`:                               "at: cannot read",
		`"at":600`:                              "at: cannot read",
		`"at":"2200-05-02 20:55:20"`:            "with an offset",
		`"at":"0001-01-01T00:00:00Z"`:           "at: cannot read",
		`"key":""`:                              "key: it is empty",
		`"key":1.5`:                             "key: give a string",
		`"key":"\ud800"`:                        "surrogate",
		`"headers":{"\ud800":"a"}`:              "surrogate",
		`"key":"\u0000"`:                        "NUL",
		`"payload":1,"payload_base64":""`:       "not both",
		`"payload_base64":"*"`:                  "Base64",
		`"headers":{"a":1}`:                     `headers: "a": give a string`,
		`"max_attempts":0`:                      "from 1 to 65535",
		`"urgent":"yes"`:                        "true or false",
		`"start_within":0`:                      "above zero",
		`"at":7258118400,"start_by":1258118400`: "before the job is due",
	} {
		f.refused(invalid, text, postJob, `{"kind":"k",`+fields+`}`)
	}
	for _, c := range [][3]string{
		{"POST /jobs/bulk", `{}`, "jobs are missing"},
		{"POST /jobs/bulk", `{"jobs":{}}`, "give an array"},
		{"POST /jobs/bulk", `{"jobs":[{"kind":"k"},{"kind":"k","in":"x"}]}`, "number 2: in"},
		{"POST /jobs/bulk", `{"jobs":[{"kind":"k"},{}]}`, "job 2 of 2"},
		{"POST /jobs/cancel", `{"dry_run":false}`, "filter is missing"},
		{"POST /jobs/cancel", `{"state":"dead","key_prefix":""}`, "empty"},
		{"POST /jobs/cancel", `{"state":"dead","cursor":"x"}`, "cursor"},
		{"POST /jobs/retry", `{"state":"ready"}`, "cannot be retried"},
		{"POST /jobs/k/1/reschedule", `{}`, "time is missing"},
		{"DELETE /jobs/k/1?interrupt=yes", ``, "true or false"},
		{"DELETE /jobs/k/1?key=2", ``, "unknown parameter"},
		{"GET /jobs?state=done", ``, "no state"},
		{"GET /jobs?state=dead&state=ready", ``, "twice"},
		{"GET /jobs?kind=", ``, "empty"},
		{"GET /jobs?kind=%zz", ``, "percent-encode"},
		{"GET /jobs?limit=1001", ``, "from 1 to 1000"},
		{"GET /jobs?from=yesterday", ``, "from: cannot read"},
		{"GET /jobs?cursor=x", ``, "cursor"},
		{"POST /pause", `{"for":0}`, "above zero"},
		{"PATCH /limits", `{}`, "no limit is named"},
		{"PATCH /limits", `{"burst":2}`, "belongs to a rate"},
		{"PATCH /limits", `{"rate":"fast","concurrency":1}`, "cannot read the rate"},
		{"PATCH /limits", `{"rate":"1/s","concurrency":1000000001}`, "concurrency"},
		{"PUT /cron/x", `{"kind":"k","spec":"often"}`, "often"},
	} {
		f.refused(invalid, c[2], strings.Replace(c[0], " ", " /v1/queues/q", 1), c[1])
	}
	f.refused(invalid, "brace", "GET /v1/queues/%7Bq%7D", "")
	f.refused(invalid, "key is empty", "GET /v1/find", "")

	f.refused(tooLarge, "keep the data elsewhere", postJob, `{"kind":"k","payload":"`+strings.Repeat("x", 1<<20+1)+`"}`)
	f.refused(tooLarge, "several calls", postJob+"/bulk", bulkOf(maxBulk+1, `"kind":"k"`))
	f.refused(tooLarge, "65536 bytes", "POST /v1/queues/q/pause", strings.Repeat(" ", plainBody+1))
	f.refused(noRoute, "openapi.yaml", "GET /v1/jobs", "")
	f.refused(noRoute, "", "POST /v1/queues//jobs", `{"kind":"k"}`)
	f.refused(wrongMethod, "POST or GET", "PUT /v1/queues/q/jobs", "")
	equal(f, "queues", string(f.do(200, "GET /v1/queues", "")), "{\"queues\":[]}\n")
}

type spaces struct{ read int }

func (s *spaces) Read(p []byte) (int, error) {
	s.read += len(p)
	return copy(p, strings.Repeat(" ", len(p))), nil
}

func TestABodyOfUnknownLengthIsCutOff(t *testing.T) {
	f := setup(t)
	w, body := httptest.NewRecorder(), &spaces{}
	AsOperator(New(f.c)).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/queues/q/jobs", io.LimitReader(body, 64<<20)))
	equal(f, "status", w.Code, 413)
	equal(f, "bytes read", body.read, 8<<20+1)
}

func TestAnOutageIsNotStored(t *testing.T) {
	t.Parallel()
	f := open(t, fmt.Sprintf("redis://:hunter2@127.0.0.1:%d", testredis.FreePort(t)), jobs.Config{Timeout: 100 * time.Millisecond})
	f.refused(unavailable, "cannot reach Redis", "GET /v1/queues", "")
	if p := f.refused(notStored, "cannot reach Redis", postJob, `{"kind":"k"}`); strings.Contains(p.Detail, "hunter2") {
		t.Errorf("the password is in %q", p.Detail)
	}
}

func TestSilenceIsAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	redis := testredis.Start(t)
	f := open(t, redis.URL(), jobs.Config{Timeout: 2 * time.Second})
	f.do(201, postJob, `{"kind":"k"}`)
	redis.Freeze()
	defer redis.Thaw()
	f.refused(outcomeUnknown, "outcome unknown", postJob, `{"kind":"k"}`)
}

func TestABulkThatFailsPartWaySaysWhatWasStored(t *testing.T) {
	t.Parallel()
	redis := testredis.Start(t, "--maxmemory", "3mb", "--maxmemory-policy", "noeviction")
	f := open(t, redis.URL(), jobs.Config{})
	p := f.refused(incomplete, "Redis is full", postJob+"/bulk", bulkOf(maxBulk, `"kind":"k","in":"1h","payload":"`+strings.Repeat("x", 400)+`"`))
	equal(f, "receipts", len(p.Receipts), p.Count)
	equal(f, "stored", must(admin.New(f.c).Queue(t.Context(), "q")).Scheduled, p.Count)
}

func TestTheReceiptsOfABulkToPartsEndAtTheFirstMissingJob(t *testing.T) {
	f := setup(t)
	testkit.Must(t, f.c.SetCapacity(t.Context(), "r{16}", 100))
	p := f.refused(incomplete, `a part of "r{16}"`, "POST /v1/queues/r%7B16%7D/jobs/bulk", bulkOf(90, `"kind":"k","in":"1h"`))
	if len(p.LaterReceipts) == 0 {
		t.Fatalf("got %+v, want jobs stored behind a missing one", p)
	}
	for i, r := range p.Receipts {
		p.LaterReceipts[i] = r
	}
	for i, r := range p.LaterReceipts {
		equal(f, "key", r.Key, fmt.Sprintf("%05d", i))
	}
	equal(f, "receipts", len(p.LaterReceipts), p.Count)
	equal(f, "stored", must(admin.New(f.c).Queue(t.Context(), "r{16}")).Scheduled, p.Count)
}

func TestABulkStoresTheJobsBesideADuplicateWithANinthTag(t *testing.T) {
	f := setup(t)
	f.do(201, "POST /v1/queues/q/jobs", `{"kind":"k","key":"full","tags":[1,2,3,4,5,6,7,8]}`)
	f.do(409, "POST /v1/queues/q/jobs", `{"kind":"k","key":"full","tags":[9]}`)
	p := read[problemError](f, 409, "POST /v1/queues/q/jobs/bulk", `{"jobs":[{"kind":"k","key":"full","tags":[9]},{"kind":"k","key":"next"}]}`)
	if len(p.Receipts) != 1 || p.Receipts[0].Key != "next" || !strings.Contains(p.Detail, "job 1 of 2") {
		t.Errorf("got %+v, want a refusal of the first job and a receipt for the second", p)
	}
}
