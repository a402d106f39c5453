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
	f.Title, f.SearchText = "Search", r.URL.Query().Get("q")
	p := searchPage{frame: f}
	trimmed := strings.TrimSpace(f.SearchText)
	if trimmed == "" {
		f.SearchText = ""
		return p, nil
	}
	var err error
	if p.Findings, err = s.c.Find(ctx, f.SearchText); errors.Is(err, jobs.ErrInvalid) {
		return nil, err
	}
	f.alertOfGaps(p.Gaps) // the gaps report any other error
	if p.IsEmpty() && err == nil {
		counts, _ := s.c.Tag(ctx, f.SearchText) // a hint is not worth failing for
		p.Tagged = countMembers(counts)
	}
	// A key may hold spaces, but more often they came with the paste.
	if trimmed != f.SearchText && p.IsEmpty() {
		return nil, redirectError(link("search", "q", trimmed))
	}
	if p.IsEmpty() {
		f.Live = false // finding hints is too much work to repeat every few seconds
		p.Hints = s.admin.Hints(ctx, f.SearchText)
		p.Hints.Trimmed = p.Hints.Trimmed[:min(len(p.Hints.Trimmed), rowsShown)]
	}
	const command = "dueq job find"
	p.Jobs, p.Crons = limitRows(f, p.Jobs, 2*rowsShown, "job", command), limitRows(f, p.Crons, rowsShown, "recurring job", command)
	p.Events = eventRows(f, limitRows(f, p.History, 2*rowsShown, "outcome", command))
	return p, nil
}
