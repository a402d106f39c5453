package pages

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

type searchPage struct {
	*frame
	jobs.Findings
	Events []timelineRow
	// Tagged counts the jobs that have the text as a tag.
	Tagged int
	// Hints are set if nothing was found.
	Hints admin.Hints
}

// IsEmpty reports whether nothing was found.
func (p searchPage) IsEmpty() bool { return len(p.Jobs)+len(p.History)+len(p.Crons)+p.Tagged == 0 }

func (s *site) search(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.Sought = "Search", r.URL.Query().Get("q")
	p := searchPage{frame: f}
	trimmed := strings.TrimSpace(f.Sought)
	if trimmed == "" {
		f.Sought = ""
		return p, nil
	}
	var err error
	if p.Findings, err = s.c.Find(ctx, f.Sought); errors.Is(err, jobs.ErrInvalid) {
		return nil, err
	}
	f.showGaps(p.Gaps) // they name any other error
	if p.IsEmpty() && err == nil {
		counts, _ := s.c.Tag(ctx, f.Sought) // a hint is not worth failing for
		p.Tagged = members(counts)
	}
	// A key may hold spaces, but more often they came with the paste.
	if trimmed != f.Sought && p.IsEmpty() {
		return nil, elsewhere(link("search", "q", trimmed))
	}
	if p.IsEmpty() {
		p.Hints, f.Live = s.admin.Hints(ctx, f.Sought), false // that is too much work to repeat every few seconds
		p.Hints.Trimmed = p.Hints.Trimmed[:min(len(p.Hints.Trimmed), rowsShown)]
	}
	const command = "dueq job find"
	p.Jobs, p.Crons = firstOf(f, p.Jobs, 2*rowsShown, "job", command), firstOf(f, p.Crons, rowsShown, "recurring job", command)
	p.Events = eventRows(f, firstOf(f, p.History, 2*rowsShown, "outcome", command))
	return p, nil
}

// firstOf keeps a page small, and names the command that shows the rest.
func firstOf[T any](f *frame, rows []T, most int, noun, command string) []T {
	if len(rows) > most {
		f.Alerts = append(f.Alerts, alert{"This page is incomplete.", "It shows " + number(most) + " of " + count(len(rows), noun) + ": `" + command + "` has all."})
	}
	return rows[:min(len(rows), most)]
}

func (f *frame) showGaps(gaps []jobs.Gap) {
	const shown = 5
	for _, gap := range gaps[:min(len(gaps), shown)] {
		f.Alerts = append(f.Alerts, alert{"This page is incomplete.", capital(gap.String())})
	}
}
