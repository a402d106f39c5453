package pages

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

type cronPage struct {
	*frame
	Crons []jobs.CronInfo
	// Name and Queue are what the form asks for.
	Name, Queue         string
	Cursor, First, Next string
}

func (s *site) cron(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.NavEntry = "Cron", "cron"
	query := r.URL.Query()
	p := cronPage{frame: f, Name: strings.TrimSpace(query.Get("name")), Queue: strings.TrimSpace(refOf(r).Queue), Cursor: query.Get("cursor")}
	if p.Name != "" || p.Cursor != "" {
		p.First = link("cron")
	}
	if p.Name != "" {
		info, found, err := s.admin.Cron(ctx, p.Queue, p.Name)
		if found {
			p.Crons = []jobs.CronInfo{info}
		}
		return p, err
	}
	page, err := s.admin.Crons(ctx, p.Cursor, rowsShown)
	if errors.Is(err, jobs.ErrInvalid) {
		return nil, err
	}
	f.alertIfFailed(err)
	p.Crons = page.Crons
	if page.Next != "" {
		p.Next = link("cron", "cursor", page.Next)
	}
	return p, nil
}

func (s *site) runCron(r *http.Request, revision string) (string, error) {
	_, made, err := s.c.RunCron(r.Context(), refOf(r).Queue, r.URL.Query().Get("cron"), revision)
	return afterCronChange(r, made, "cron-run"), err
}

func (s *site) removeCron(r *http.Request, revision string) (string, error) {
	removed, err := s.admin.RemoveCronIf(r.Context(), refOf(r).Queue, r.URL.Query().Get("cron"), revision)
	return afterCronChange(r, removed, "cron-removed"), err
}

// pauseCron pauses a recurring job that the page showed as running, and resumes any other.
func (s *site) pauseCron(r *http.Request, was string) (string, error) {
	did := "cron-resumed"
	if was == "running" {
		did = "cron-paused"
	}
	found, err := s.admin.PauseCron(r.Context(), refOf(r).Queue, r.URL.Query().Get("cron"), was == "running")
	return afterCronChange(r, found, did), err
}

// PauseButton returns the button that pauses or resumes a recurring job.
func (p cronPage) PauseButton(c jobs.CronInfo) pauseButton {
	c.Revision = pauseState(admin.Flow{Paused: c.Paused})
	return pauseButton{Paused: c.Paused, Name: c.Name, Action: p.Action("pause-cron", c)}
}

// afterCronChange returns the address of the page that had the form, with a notice.
func afterCronChange(r *http.Request, changed bool, did string) string {
	if !changed {
		did = "cron-changed"
	}
	query := r.URL.Query()
	return link("cron", "queue", refOf(r).Queue, "name", query.Get("name"), "cursor", query.Get("cursor"), "did", did, "about", query.Get("cron"))
}

// Action returns the address of a form that changes a recurring job.
func (p cronPage) Action(path string, c jobs.CronInfo) string {
	return link(path, "queue", c.Job.Queue, "cron", c.Name, "was", c.Revision, "name", p.Name, "cursor", p.Cursor)
}
