package api

import (
	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view"
)

func (f *fixture) changeGroups() {
	f.do(204, "PATCH /v1/queues/q/limits", `{"every_group": true, "rate": "5/s", "concurrency": 2}`)
	f.do(204, "PATCH /v1/queues/q/limits", `{"group": 7, "concurrency": 9}`)
	f.do(204, "POST /v1/queues/q/pause", `{"group": "7"}`)
	f.do(204, "POST /v1/queues/q/pause", `{"group": "a/b", "for": "1h"}`)
	f.do(201, postJob, `{"kind": "k", "key": "1", "group": 7, "ordered": true}`)
	f.do(201, postJob, `{"kind": "k", "key": "2", "debounce": 0}`)

	list := read[admin.GroupList](f, 200, "GET /v1/queues/q/groups?limit=1", "")
	equal(f, "the busiest", list.Groups, []admin.Group{{
		Queue: "q", Name: "7", Ready: 1, Why: "is paused until it is resumed", Flow: admin.Flow{Paused: true, Rate: "5/s", Burst: 1, Concurrency: 9},
	}})
	equal(f, "a timed pause", read[admin.Group](f, 200, "GET /v1/queues/q/groups/a%2Fb", "").Resumes.IsZero(), false)
	f.do(204, "POST /v1/queues/q/resume", `{"group": "a/b"}`)
	equal(f, "after a resume", read[admin.Group](f, 200, "GET /v1/queues/q/groups/a%2Fb", "").Paused, false)
	equal(f, "the queue's own pause", f.queue().Paused, false)
	equal(f, "a debounce of 0", f.job("2").Debounce, "0s")
	equal(f, "listed", len(read[struct{ Jobs []view.Job }](f, 200, "GET /v1/queues/q/jobs?group=7", "").Jobs), 1)
	equal(f, "cancelled", read[struct{ Count int }](f, 200, "POST /v1/queues/q/jobs/cancel", `{"group": 7}`).Count, 1)

	f.refused(invalid, "it is empty", postJob, `{"kind": "k", "group": ""}`)
	f.refused(invalid, "it is empty", "POST /v1/queues/q/pause", `{"group": ""}`)
	f.refused(invalid, `give "debounce" too`, postJob, `{"kind": "k", "key": "3", "debounce_most": 5}`)
	f.refused(invalid, "not both", "PATCH /v1/queues/q/limits", `{"group": 7, "every_group": true, "concurrency": 1}`)
}
