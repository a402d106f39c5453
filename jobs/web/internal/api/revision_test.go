package api

import (
	"context"
	"errors"
	"testing"

	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func TestARevisionGuardsAJob(t *testing.T) {
	f := setup(t)
	const path = "/v1/queues/q/jobs/k/1"
	f.do(201, postJob, `{"kind":"k","key":"1","in":"1h"}`)
	old := f.job("1").Revision
	f.do(200, "POST "+path+"/reschedule", `{"in":"2h","revision":"`+old+`"}`)
	now := f.job("1").Revision
	f.refused(changed, "is scheduled at the revision "+now, "POST "+path+"/retry", `{"revision":"`+old+`"}`)
	f.refused(changed, "has changed", "DELETE "+path+"?revision="+old, "")
	f.refused(invalid, "revision is null", "POST "+path+"/retry", `{"revision":null}`)
	f.refused(invalid, "revision", "DELETE "+path+"?revision=", "")
	f.refused(invalid, "revision", "POST "+path+"/retry", `{"revision":""}`)
	f.refused(invalid, "not a job's revision", "DELETE "+path+"?revision=7", "")
	f.do(200, "DELETE "+path+"?revision="+now, "")
	f.refused(changed, "is gone", "DELETE "+path+"?revision="+now, "")
}

func TestARevisionGuardsACron(t *testing.T) {
	f := setup(t)
	const path = "/v1/queues/q/cron/c"
	old := read[view.Cron](f, 200, "PUT "+path, `{"spec":"@yearly","kind":"k"}`).Revision
	equal(f, "found", len(read[view.Findings](f, 200, "GET /v1/find?key=c", "").Crons), 1)
	job := read[view.Ref](f, 201, "POST "+path+"/run", `{"revision":"`+old+`"}`)
	equal(f, "state", f.job(job.Key).State, jobs.Ready)
	f.refused(changed, "has made a job", "POST "+path+"/run", `{"revision":"`+old+`"}`)
	now := read[view.Cron](f, 200, "PUT "+path, `{"spec":"@daily","kind":"k"}`).Revision
	f.refused(changed, "set anew", "DELETE "+path+"?revision="+old, "")
	f.do(200, "DELETE "+path+"?revision="+now, "")
	f.refused(notFound, "no recurring job", "POST "+path+"/run", "")
}

func TestErrorsSelectTheirJobs(t *testing.T) {
	f := setup(t)
	for _, text := range []string{"order 1 declined", "order 2 declined", "timeout"} {
		f.do(201, postJob, `{"kind":"k","payload":"`+text+`"}`)
	}
	stop := work(f, func(_ context.Context, j *jobs.Job[[]byte]) error { return jobs.Permanent(errors.New(string(j.Args))) })
	testredis.Eventually(t, "all are dead", func() bool { return f.queue().Dead == 3 })
	stop()
	first := read[selection.ErrorList](f, 200, "GET /v1/queues/q/errors", "").Errors[0]
	equal(f, "error", first.Error, "order … declined")
	f.do(200, "POST /v1/queues/q/jobs/cancel", `{"error_id":"`+first.ID+`","unchanged_since":"2020-01-01T00:00:00Z"}`)
	equal(f, "dead", f.queue().Dead, 3)
	f.do(200, "POST /v1/queues/q/jobs/cancel", `{"error_id":"`+first.ID+`"}`)
	equal(f, "dead", f.queue().Dead, 1)
}
