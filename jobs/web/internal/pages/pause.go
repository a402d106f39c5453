package pages

import (
	"net/http"
	"time"
)

// A pauseButton pauses a queue or one of its groups, or resumes one that is paused.
type pauseButton struct {
	Paused       bool
	Name, Action string
}

// pauseState is what a pause or resume expects to find. A timed pause that is prolonged stays the same.
func pauseState(paused bool, resumes time.Time) string {
	switch {
	case !paused:
		return "running"
	case resumes.IsZero():
		return "paused"
	default:
		return "timed"
	}
}

// newPauseButton returns the button for the page r, to which it leads back.
func newPauseButton(r *http.Request, queue, group string, paused bool, resumes time.Time) pauseButton {
	b, verb, back := pauseButton{Paused: paused, Name: queue}, "pause", ""
	if paused {
		verb = "resume"
	}
	if group != "" {
		b.Name = "group " + group
	}
	if r.URL.Path == "/queue" {
		back = "queue"
	}
	b.Action = link(verb, "queue", queue, "group", group, "was", pauseState(paused, resumes), "back", back, "page", r.URL.Query().Get("page"))
	return b
}

func (s *site) pause(r *http.Request, was string) (string, error) {
	return s.changePause(r, was, "paused", func(queue, group string) error {
		if group != "" {
			return s.c.PauseGroup(r.Context(), queue, group)
		}
		return s.c.Pause(r.Context(), queue)
	})
}

func (s *site) resume(r *http.Request, was string) (string, error) {
	return s.changePause(r, was, "resumed", func(queue, group string) error {
		if group != "" {
			return s.c.ResumeGroup(r.Context(), queue, group)
		}
		return s.c.Resume(r.Context(), queue)
	})
}

func (s *site) changePause(r *http.Request, was, did string, change func(queue, group string) error) (string, error) {
	query, queue, back := r.URL.Query(), refOf(r).Queue, ""
	group := query.Get("group")
	if query.Get("back") == "queue" {
		back = "queue"
	}
	is, err := s.readPause(r, queue, group)
	switch {
	case err != nil:
	case is != was:
		did = "pause-changed"
	default:
		err = change(queue, group)
	}
	return link(back, "queue", queue, "page", query.Get("page"), "did", did, "paused-group", group), err
}

func (s *site) readPause(r *http.Request, queue, group string) (string, error) {
	if group != "" {
		g, err := s.c.Group(r.Context(), queue, group)
		return pauseState(g.Paused, g.Resumes), err
	}
	q, err := s.c.Queue(r.Context(), queue)
	return pauseState(q.Paused, q.Resumes), err
}
