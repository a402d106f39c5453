package pages

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/jobs"
)

type tagPage struct {
	*frame
	Name string
	jobs.TagCounts
	Members, Ended int
}

func countMembers(c jobs.TagCounts) int { return c.Pending + c.Done + c.Dead + c.Cancelled }

// tag shows how far a tag's jobs have come.
func (s *site) tag(ctx context.Context, r *http.Request, f *frame) (any, error) {
	f.Title, f.NavEntry = "Tags", "tag"
	p := tagPage{frame: f, Name: r.URL.Query().Get("name")}
	if strings.TrimSpace(p.Name) == "" {
		p.Name = ""
		return p, nil
	}
	var err error
	p.TagCounts, err = s.c.Tag(ctx, p.Name)
	if trimmed := strings.TrimSpace(p.Name); err == nil && trimmed != p.Name && p.TagCounts == (jobs.TagCounts{}) {
		return nil, redirectError(link("tag", "name", trimmed))
	}
	p.Members = countMembers(p.TagCounts)
	p.Ended = p.Members - p.Pending
	return p, err
}

// cancelTag is told how many jobs with the tag the page showed. That number includes ended jobs, so
// it changes only when a job gains the tag.
func (s *site) cancelTag(r *http.Request, was string) (string, error) {
	name := r.URL.Query().Get("name")
	after := func(did string, n int) string {
		return link("tag", "name", name, "did", did, "about", name, "n", strconv.Itoa(n))
	}
	counts, err := s.c.Tag(r.Context(), name)
	if err != nil {
		return "", err
	}
	if shown, _ := strconv.Atoi(was); countMembers(counts) > shown && r.PostFormValue("newer") == "" {
		return after("tag-changed", countMembers(counts)-shown), nil
	}
	n, err := s.c.CancelTag(r.Context(), name, interruptIfTicked(r)...)
	return after("tag-cancelled", n), err
}
