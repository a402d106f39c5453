package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// withKey returns a fixture on another server of the namespace, whose requests all have an idempotency key.
func (f *fixture) withKey(key string) *fixture {
	h := AsOperator(New(testkit.Open(f, testredis.URL(f), jobs.Config{Namespace: hidden.Open(f.c).Store.Namespace})))
	other := *f
	other.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Idempotency-Key", key)
		h.ServeHTTP(w, r)
	}))
	f.Cleanup(other.server.Close)
	return &other
}

func TestARepeatWithAnIdempotencyKeyActsOnceAtAnyServer(t *testing.T) {
	f := setup(t)
	var runs atomic.Int64
	stop := work(f, func(context.Context, *jobs.Job[[]byte]) error { runs.Add(1); return nil })
	const bulk = `{"jobs":[{"kind":"k"},{"kind":"k","key":"b"},{"kind":"k","key":"c","replace":true},{"kind":"k","key":"d","debounce":0}]}`
	first := read[view.Receipt](f.withKey("one"), 201, postJob, `{"kind":"k"}`)
	f.withKey("many").do(200, postJob+"/bulk", bulk)
	testredis.Eventually(t, "the jobs are done", func() bool { return f.queue().Totals[jobs.EventDone] == 5 })
	stop()
	for range 2 {
		again := read[view.Receipt](f.withKey("one"), 201, postJob, `{"kind":"k"}`)
		equal(f, "the repeat", []any{again.Ref, again.Status, again.Due}, []any{first.Ref, first.Status, first.Due})
		f.withKey("many").do(200, postJob+"/bulk", bulk)
	}
	equal(f, "jobs", int64(f.queue().Ready+f.queue().Scheduled)+runs.Load(), 5)
	f.withKey("one").refused(invalid, "used for another request", postJob, `{"kind":"other"}`)

	// The queue is found, and a repeat reaches no newer job with the key.
	const job = "/v1/queues/-/jobs/k/1"
	changes := [][2]string{{"POST " + job + "/signal", `{"name":"paid"}`}, {"POST " + job + "/reschedule", `{"in":"2h"}`}, {"DELETE " + job, ""}}
	f.do(201, postJob, `{"kind":"k","key":"1","in":"1h"}`)
	var answers []string
	for _, c := range changes {
		answers = append(answers, string(f.withKey(c[0]).do(200, c[0], c[1])))
	}
	equal(f, "the cancel", string(f.withKey(changes[2][0]).do(200, changes[2][0], "")), `{"found":true,"running":false,"was":"scheduled"}`+"\n")
	f.do(201, postJob, `{"kind":"k","key":"1","in":"1h"}`)
	newer := read[view.Job](f, 200, "GET "+job, "")
	for i, c := range changes {
		equal(f, c[0], string(f.withKey(c[0]).do(200, c[0], c[1])), answers[i])
	}
	equal(f, "the newer job", f.job("1"), newer)
}

func TestARepeatedRunOfARecurringJobMakesOneJob(t *testing.T) {
	f := setup(t)
	const cron = "/v1/queues/q/cron/nightly"
	f.do(200, "PUT "+cron, `{"spec":"@yearly","kind":"k"}`)
	first := read[view.Ref](f.withKey("run"), 201, "POST "+cron+"/run", "")
	other := read[view.Ref](f, 201, "POST "+cron+"/run", "")
	equal(f, "the repeat", read[view.Ref](f.withKey("run"), 201, "POST "+cron+"/run", ""), first)
	equal(f, "another call makes another job", other != first, true)
	equal(f, "jobs", f.queue().Ready, 2)
}
