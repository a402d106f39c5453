package api

import (
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view"
)

// checkWhoDidIt follows the replace, reschedule and cancel of the key 1.
func (f *fixture) checkWhoDidIt() {
	var changes []string
	for _, e := range read[view.Findings](f, 200, "GET /v1/find?key=1", "").History {
		changes = append(changes, string(e.Outcome)+" by "+e.By+e.Error)
	}
	equal(f, "the history", changes, []string{"cancelled by token test", "rescheduled by token test", "replaced by token test"})

	const cron = "/v1/queues/q/cron/paused"
	f.do(200, "PUT "+cron, `{"spec":"@daily","kind":"k"}`)
	f.do(204, "POST "+cron+"/pause", "")
	equal(f, "paused, though set again", read[view.Cron](f, 200, "PUT "+cron, `{"spec":"@daily","kind":"k"}`).Paused, true)
	f.do(204, "POST "+cron+"/resume", "")
	equal(f, "paused", read[view.Cron](f, 200, "GET "+cron, "").Paused, false)
	f.do(200, "DELETE "+cron, "")
	f.refused(notFound, "no recurring job", "POST "+cron+"/pause", "")

	changes = nil
	for _, e := range read[struct{ Activity []admin.Activity }](f, 200, "GET /v1/activity", "").Activity {
		changes = append(changes, e.By+" "+e.Queue+" "+e.What)
	}
	equal(f, "the activity", changes, []string{
		"token test q removed the recurring job paused", "token test q resumed the recurring job paused",
		"token test q paused the recurring job paused", "token test q set the recurring job paused to @daily in UTC",
	})
}
