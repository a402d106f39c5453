package pages

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/jobs"
)

func refOf(r *http.Request) jobs.Ref {
	q := r.URL.Query()
	return jobs.Ref{Queue: cmp.Or(q.Get("queue"), jobs.DefaultQueue), Kind: q.Get("kind"), Key: q.Get("key")}
}

type jobPage struct {
	*frame
	Ref     jobs.Ref
	Found   bool
	Job     jobs.Info
	Why     string
	History []jobs.Event
}

// job shows a job or, once it is gone, what became of it.
func (s *site) job(ctx context.Context, r *http.Request, f *frame) (any, error) {
	p := jobPage{frame: f, Ref: refOf(r)}
	var err error
	if p.Job, p.Found, err = s.c.Get(ctx, p.Ref); err != nil {
		return nil, err
	}
	f.Title, f.Here = p.Ref.Key, string(p.Job.State)
	found, err := s.find(ctx, p.Ref.Key)
	f.showGaps(slices.DeleteFunc(found.Gaps, func(g jobs.Gap) bool { return len(g.Queues) > 0 && !slices.Contains(g.Queues, p.Ref.Queue) }))
	for _, m := range found.Jobs {
		if m.Ref == p.Ref && m.State == p.Job.State {
			p.Why = m.Why
		}
	}
	p.History = slices.DeleteFunc(found.History, func(e jobs.Event) bool { return e.Ref != p.Ref })
	return p, err
}

type searchPage struct {
	*frame
	jobs.Findings
}

func (s *site) search(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.Sought = "Search", r.URL.Query().Get("q")
	p := searchPage{frame: f}
	trimmed := strings.TrimSpace(f.Sought)
	if trimmed == "" {
		f.Sought = ""
		return p, nil
	}
	var err error
	p.Findings, err = s.find(ctx, f.Sought)
	f.showGaps(p.Gaps)
	// A key may hold spaces, but more often they came with the paste.
	if trimmed != f.Sought && len(p.Jobs)+len(p.History) == 0 {
		return nil, elsewhere(link("search", "q", trimmed))
	}
	return p, err
}

// find keeps what the other queues know when one cannot be read.
func (s *site) find(ctx context.Context, key string) (jobs.Findings, error) {
	found, err := s.c.Find(ctx, key)
	if errors.Is(err, jobs.ErrInvalid) {
		return found, err
	}
	return found, nil // its gaps name the error
}

func (f *frame) showGaps(gaps []jobs.Gap) {
	const shown = 5
	for _, gap := range gaps[:min(len(gaps), shown)] {
		f.Alerts = append(f.Alerts, alert{Title: "This page is incomplete.", Text: capital(gap.String())})
	}
}

// partial says, if there is an error, that the page lacks something.
func (f *frame) partial(err error) {
	if err != nil {
		f.Alerts = append(f.Alerts, alert{Title: "This page is incomplete.", Text: err.Error()})
	}
}
