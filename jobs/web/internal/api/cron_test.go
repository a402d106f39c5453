package api

import (
	"testing"

	"github.com/dueq-go/dueq/internal/view"
)

func TestCronsComeInPagesAndByName(t *testing.T) {
	f := setup(t)
	for _, name := range []string{"a", "b", "c"} {
		f.do(200, "PUT /v1/queues/q/cron/"+name, `{"spec":"@daily","kind":"k"}`)
	}
	type page struct {
		Cron []view.Cron `json:"cron"`
		Next string      `json:"next"`
	}
	first := read[page](f, 200, "GET /v1/cron?limit=2", "")
	rest := read[page](f, 200, "GET /v1/cron?cursor="+first.Next, "")
	equal(f, "sizes", []int{len(first.Cron), len(rest.Cron), len(rest.Next)}, []int{2, 1, 0})
	equal(f, "by name", read[view.Cron](f, 200, "GET /v1/queues/q/cron/c", "").Name, rest.Cron[0].Name)
	f.refused(notFound, "no recurring job", "GET /v1/queues/q/cron/d", "")
	f.refused(invalid, "cursor", "GET /v1/cron?cursor=x", "")
}
