package pages

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/dueq-go/dueq/jobs"
)

type cronPage struct {
	*frame
	Crons []jobs.CronInfo
	// Name and Queue are what the form asks for.
	Name, Queue string
	First, Next string
}

func (s *site) cron(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.Here = "Cron", "cron"
	query := r.URL.Query()
	p := cronPage{frame: f, Name: query.Get("name"), Queue: cmp.Or(query.Get("queue"), jobs.DefaultQueue)}
	if p.Name != "" || query.Get("cursor") != "" {
		p.First = link("cron")
	}
	if p.Name != "" {
		info, found, err := s.c.GetCron(ctx, p.Queue, p.Name)
		if found {
			p.Crons = []jobs.CronInfo{info}
		}
		return p, err
	}
	page, err := s.c.ListCrons(ctx, query.Get("cursor"), rowsShown)
	if errors.Is(err, jobs.ErrInvalid) {
		return nil, err
	}
	f.partial(err)
	p.Crons = page.Crons
	if page.Next != "" {
		p.Next = link("cron", "cursor", page.Next)
	}
	return p, nil
}
