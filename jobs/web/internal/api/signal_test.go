package api

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

// followAJob signals a tagged job, and waits for its result.
func (f *fixture) followAJob() {
	type signalled struct{ Status jobs.SignalResult }
	const job = "/v1/queues/q/jobs/k/"
	f.do(200, "POST /v1/queues/q/jobs/cancel", `{"kind": "*"}`)
	waits := read[view.Receipt](f, 201, postJob, `{"kind": "k", "key": "waits", "tags": ["a/b", 7]}`)
	later := read[view.Receipt](f, 201, postJob, `{"kind": "k", "key": "later", "in": "1h", "tags": ["a/b"]}`)
	defer work(f, func(ctx context.Context, _ *jobs.Job[[]byte]) error {
		value, _, err := jobs.DefineSignal[[]byte]("go").Wait(ctx, time.Hour)
		if err != nil {
			return err
		}
		return jobs.SetResult(ctx, value)
	})()

	equal(f, "before the signal", read[view.End](f, 200, "GET "+job+"waits/result?wait=100ms&token="+waits.Token, "").Outcome, "pending")
	equal(f, "to no job", read[signalled](f, 200, "POST "+job+"none/signal", `{"name": "go"}`).Status, jobs.SignalNoJob)
	equal(f, "the signal", read[signalled](f, 200, "POST "+job+"waits/signal", `{"name": "go", "payload": {"n": 1}}`).Status, jobs.SignalKept)
	end := read[view.End](f, 200, "GET "+job+"waits/result?token="+waits.Token, "")
	equal(f, "the result", end.Outcome+" "+*end.Text, `done {"n": 1}`)

	equal(f, "cancelled", read[struct{ Count int }](f, 200, "POST /v1/tags/a%2Fb/cancel", "").Count, 1)
	equal(f, "its end", read[view.End](f, 200, "GET "+job+"later/result?token="+later.Token, "").Outcome, "cancelled")
	equal(f, "the tag", read[jobs.TagCounts](f, 200, "GET /v1/tags/a%2Fb", ""), jobs.TagCounts{Done: 1, Cancelled: 1})

	equal(f, "the latest end", read[view.End](f, 200, "GET "+job+"later/result", "").Outcome, "cancelled")
	equal(f, "the latest result", *read[view.End](f, 200, "GET "+job+"waits/result", "").Text, `{"n": 1}`)
	f.do(201, postJob, `{"kind":"k","key":"waits","in":"1h"}`)
	equal(f, "the key's new job", read[view.End](f, 200, "GET "+job+"waits/result?wait=100ms", "").Outcome, "pending")
	f.do(200, "DELETE "+job+"waits", "")
	f.refused(notFound, "no job", "GET "+job+"never/result", "")
	f.refused(invalid, "give a duration", "GET "+job+"later/result?wait=1h&token="+later.Token, "")
	f.refused(invalid, "name", "POST "+job+"later/signal", `{}`)
}
