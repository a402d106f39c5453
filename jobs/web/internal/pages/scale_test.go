package pages

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

func TestManyQueuesComeInPages(t *testing.T) {
	v := visit(t, Config{})
	for i := range 2 * rowsShown {
		v.schedule(jobs.Request{Ref: jobs.Ref{Queue: fmt.Sprintf("calm-%03d", i), Kind: "k"}, In: time.Hour})
	}
	v.schedule(jobs.Request{Ref: jobs.Ref{Queue: "zz-late", Kind: "k"}, At: time.Now().Add(-time.Hour)})
	v.get("").has(http.StatusOK, "1 to 50 of 101").lacks("calm-099").find(`ready\?queue=zz-late`)
	v.get("?page=99").has(http.StatusOK, "calm-099", "Queue zz-late is")
	v.get("ready?queue=calm-099").has(http.StatusOK, "calm-099", "zz-late").lacks("calm-098")
}

func TestManyCronsComeInPagesAndByName(t *testing.T) {
	v := visit(t, Config{})
	for i := range rowsShown + 1 {
		if _, err := v.c.SetCron(t.Context(), jobs.Cron{Name: fmt.Sprintf("report-%02d", i), Spec: "@daily"}, jobs.Request{Ref: jobs.Ref{Kind: "k"}}); err != nil {
			t.Fatal(err)
		}
	}
	first := v.get("cron").has(http.StatusOK, "report-49").lacks("report-50")
	v.get(first.find(`cron\?cursor=`)).has(http.StatusOK, "report-50").lacks("report-49")
	v.get("cron?name=report-07").has(http.StatusOK, "@daily").lacks("report-08")
	v.get("cron?name=absent").has(http.StatusOK, "no recurring job of this name")
}

func TestVeryManyQueuesShareASurveyUntilAnAction(t *testing.T) {
	v := visit(t, Config{})
	job := func(queue, key string) jobs.Request {
		return jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: "k", Key: key}, In: time.Hour}
	}
	for i := range manyQueues {
		v.schedule(job(fmt.Sprintf("q%04d", i), "1"))
	}
	const shared = "The queues were read"
	v.get("").has(http.StatusOK, "of 1,000").lacks(shared)
	overview := v.get("").has(http.StatusOK, "of 1,000", shared)

	v.schedule(job("q0007", "2"))
	v.get("scheduled?queue=q0007").has(http.StatusOK, "2 jobs in")
	v.schedule(job("new", "1"))
	v.get("scheduled?queue=new").has(http.StatusOK, "1 job in")

	v.post(overview.find(`pause\?[^"]*`), nil).has(http.StatusOK, "Resume", "of 1,001").lacks(shared)
}
