package pages

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

func TestBulkChangesWhatItCounted(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.makeDead(
		jobs.Request{Ref: ref("close", "1"), Payload: []byte("declined")},
		jobs.Request{Ref: ref("close", "2"), Payload: []byte("declined")},
		jobs.Request{Ref: ref("close", "3"), Payload: []byte("timeout")},
	)
	v.post("delete-dead?queue=orders", nil).has(http.StatusBadRequest, "not confirmed")
	v.get("delete-dead?queue=orders").has(ok, "Delete 3 dead jobs?")
	question := v.get(v.get("dead?error=declined").find("delete-dead")).has(ok, "Delete 2 dead jobs?")

	asked := v.orders().Now
	testredis.Eventually(t, "the next millisecond", func() bool { return v.orders().Now.After(asked) })
	v.makeDead(jobs.Request{Ref: ref("close", "4"), Payload: []byte("declined")})
	v.post(question.find("delete-dead"), nil).has(ok, "Deleted 2 jobs in queue “orders”.", "1 of 2 jobs in orders match")
	v.post(question.find("delete-dead"), nil).has(ok, "Deleted 0 jobs", "2 had changed meanwhile")

	question = v.get(v.get("dead").find("retry-dead")).has(ok, "Retry 2 dead jobs?")
	v.post(question.find("retry-dead"), nil).has(ok, "Retried 2 jobs", "No dead jobs")
	if q := v.orders(); q.Ready != 2 {
		t.Errorf("%d jobs are ready, want 2", q.Ready)
	}
}

func TestBulkGoesInSteps(t *testing.T) {
	t.Parallel()
	testredis.NeedReal(t)
	v := visit(t, Config{})
	requests := make([]jobs.Request, 10500)
	for i := range requests {
		requests[i] = jobs.Request{Ref: ref("close", strconv.Itoa(i)), Payload: []byte("declined")}
	}
	v.makeDead(requests...)
	v.get("retry-dead?queue=orders").has(ok, "Retry 10,500 dead jobs?")
	v.site.bulkTimeLimit = 0
	v.get("retry-dead?queue=orders&kind=close").has(ok, "Retry between", "and 10,500 dead jobs?")
	page := v.get("retry-dead?queue=orders").has(ok, "Retry up to 10,500 dead jobs?")
	page = v.post(page.find("retry-dead"), nil).has(ok, "so far")
	v.get(page.find("did=stopped")).has(ok, "Stopped after retrying "+number(10500-v.orders().Dead)+" jobs")
	for strings.Contains(page.text, "so far") {
		page = v.post(page.find("retry-dead"), nil)
	}
	page.has(ok, "Retried 10,500 jobs", "No dead jobs")
}

func TestADistanceCountsBackForDeadJobs(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	v.makeDead(jobs.Request{Ref: ref("close", "1")})
	before := v.orders().Now.Add(-7 * 24 * time.Hour)
	page := v.get("delete-dead?queue=orders&to=7d").has(ok, "No dead jobs to change")
	echoed, err := textfmt.ParseInstant(regexp.MustCompile(`Died before([^+]*\+00:00)`).FindStringSubmatch(page.text)[1], time.UTC)
	if err != nil || echoed.Before(before) || echoed.After(before.Add(time.Hour)) {
		t.Errorf("the confirmation shows %v, %v, want about %v", echoed, err, before)
	}
}

func TestErrorsLeadToTheirJobs(t *testing.T) {
	t.Parallel()
	v := visit(t, Config{})
	failing := func(key, cause string) jobs.Request {
		return jobs.Request{Ref: ref("close", key), Payload: []byte("close order " + key + ": " + strings.Repeat("call the gateway: ", 30) + cause)}
	}
	v.makeDead(failing("1", "declined"), failing("22", "declined"), failing("3", "expired"))
	v.work(func(_ context.Context, j *jobs.Job[[]byte]) error {
		return jobs.RetryAfter(time.Hour, errors.New(string(j.Args)))
	})
	fail := func(key string) {
		want := v.orders().Scheduled + 1
		v.schedule(failing(key, "declined"))
		testredis.Eventually(t, "it has failed", func() bool { return v.orders().Scheduled == want })
	}
	fail("4")
	v.schedule(jobs.Request{Ref: ref("close", "tomorrow"), In: 24 * time.Hour})
	v.get("dead").has(ok, "declined", "expired")

	page := v.get("errors").has(ok, "close order …: call", "declined", "close order 3: call", "expired")
	question := v.get(v.get(page.find(`dead\?error-id`)).has(ok, "2 of 3 jobs").lacks("expired").find("delete-dead")).has(ok, "Delete 2 dead jobs?", "declined")
	v.post(question.find("delete-dead"), nil).has(ok, "Deleted 2 jobs")

	question = v.get(v.get(page.find(`retrying\?error-id`)).has(ok, "1 of 1 job").find("delete-retrying")).has(ok, "Delete 1 retrying job?")
	asked := v.orders().Now.Add(time.Millisecond)
	testredis.Eventually(t, "a later millisecond", func() bool { return v.orders().Now.After(asked) })
	fail("5")
	v.post(question.find("delete-retrying"), nil).has(ok, "Deleted 1 job", "1 of 1 job")
	v.get("scheduled?queue=orders").lacks("-scheduled")
	v.get("delete-scheduled?queue=orders").has(http.StatusNotFound)
}
