package pages

import (
	"net/http"

	"github.com/dueq-go/dueq/internal/admin"
)

// A pauseButton pauses a queue or one of its groups, or resumes it if it is paused.
type pauseButton struct {
	Paused       bool
	Name, Action string
}

// pauseState returns the "was" of a form that pauses or resumes. Prolonging a timed pause does not
// change it.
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

// newPauseButton returns a button that leads back to the page that r asks for.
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

// setPaused returns the action that pauses, or resumes, a queue or one of its groups.
func (s *site) setPaused(pause bool) action {
	return func(r *http.Request, was string) (string, error) {
		query, back, did := r.URL.Query(), "", "pause-changed"
		of := admin.Scope{Queue: refOf(r).Queue, Group: query.Get("group")}
		if query.Get("back") == "queue" {
			back = "queue"
		}
		flow, err := s.admin.Flow(r.Context(), of)
		switch {
		case err != nil || pauseState(flow) != was:
		case pause:
			did, err = "paused", s.admin.Pause(r.Context(), of, 0)
		default:
			did, err = "resumed", s.admin.Resume(r.Context(), of)
		}
		return link(back, "queue", of.Queue, "page", query.Get("page"), "did", did, "paused-group", of.Group), err
	}
}
