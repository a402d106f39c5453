package pages

import (
	"context"
	"net/http"

	"github.com/dueq-go/dueq/internal/admin"
)

// A pauseButton pauses a queue or one of its groups, or resumes one that is paused.
type pauseButton struct {
	Paused       bool
	Name, Action string
}

// pauseState is what a pause or resume expects to find. A timed pause that is prolonged stays the same.
func pauseState(f admin.Flow) string {
	switch {
	case !f.Paused:
		return "running"
	case f.Resumes.IsZero():
		return "paused"
	default:
		return "timed"
	}
}

// newPauseButton returns the button for the page r, to which it leads back.
func newPauseButton(r *http.Request, queue, group string, f admin.Flow) pauseButton {
	b, verb, back := pauseButton{Paused: f.Paused, Name: queue}, "pause", ""
	if f.Paused {
		verb = "resume"
	}
	if group != "" {
		b.Name = "group " + group
	}
	if r.URL.Path == "/queue" {
		back = "queue"
	}
	b.Action = link(verb, "queue", queue, "group", group, "was", pauseState(f), "back", back, "page", r.URL.Query().Get("page"))
	return b
}

func (s *site) pause(r *http.Request, was string) (string, error) {
	return s.changePause(r, was, "paused", func(ctx context.Context, of admin.Scope) error { return s.admin.Pause(ctx, of, 0) })
}

func (s *site) resume(r *http.Request, was string) (string, error) {
	return s.changePause(r, was, "resumed", s.admin.Resume)
}

func (s *site) changePause(r *http.Request, was, did string, change func(context.Context, admin.Scope) error) (string, error) {
	query, back := r.URL.Query(), ""
	of := admin.Scope{Queue: refOf(r).Queue, Group: query.Get("group")}
	if query.Get("back") == "queue" {
		back = "queue"
	}
	flow, err := s.admin.Flow(r.Context(), of)
	switch {
	case err != nil:
	case pauseState(flow) != was:
		did = "pause-changed"
	default:
		err = change(r.Context(), of)
	}
	return link(back, "queue", of.Queue, "page", query.Get("page"), "did", did, "paused-group", of.Group), err
}
