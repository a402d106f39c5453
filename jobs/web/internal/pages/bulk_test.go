package pages

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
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
	page := v.post(question.find("delete-dead"), nil).has(ok, "Deleted 2 jobs", "2 jobs in orders")

	question = v.get(page.find("retry-dead")).has(ok, "Retry 2 dead jobs?")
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
	v.site.patience = 0
	v.get("retry-dead?queue=orders&kind=close").has(ok, "Retry between", "and 10,500 dead jobs?")
	page := v.get("retry-dead?queue=orders").has(ok, "Retry up to 10,500 dead jobs?")
	page = v.post(page.find("retry-dead"), nil).has(ok, "so far")
	for strings.Contains(page.text, "so far") {
		page = v.post(page.find("retry-dead"), nil)
	}
	page.has(ok, "Retried 10,500 jobs", "No dead jobs")
}
