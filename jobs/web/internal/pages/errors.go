package pages

import (
	"context"
	"net/http"

	"github.com/dueq-go/dueq/internal/selection"
	"github.com/dueq-go/dueq/jobs"
)

// errorsRead is how many dead jobs, and how many retrying ones, the page reads.
const errorsRead = 10_000

type errorsPage struct {
	*frame
	selection.ErrorList
	Queue string
	Tabs  []tab
	Read  int
}

// errors shows a queue's dead and retrying jobs by kind and cause.
func (s *site) errors(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.Here = "Errors", "errors"
	address := func(queue string) string { return link("errors", "queue", queue) }
	p := errorsPage{frame: f, Queue: r.URL.Query().Get("queue"), Read: errorsRead}
	if p.Queue == "" {
		return nil, elsewhere(address(fullest(f.Queues, jobs.Dead, jobs.Retrying)))
	}
	p.Tabs = f.queueTabs(p.Queue, address, jobs.Dead, jobs.Retrying)
	var err error
	p.ErrorList, err = s.admin.Errors(ctx, p.Queue, errorsRead)
	for _, e := range p.Errors[min(len(p.Errors), rowsShown):] {
		p.Others += e.Jobs()
	}
	p.Errors = p.Errors[:min(len(p.Errors), rowsShown)]
	return p, err
}
