package pages

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*.html"))

func render(w http.ResponseWriter, status int, name string, data any) {
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, "cannot make the page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // it fails only if the browser has gone
}

// readTimeout bounds a page's own reads, which may scan.
const readTimeout = 10 * time.Second

// A pageReader returns a template's data, which embeds the frame.
type pageReader func(ctx context.Context, r *http.Request, f *frame) (any, error)

func (s *site) page(name string, read pageReader) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		f := s.frame(r)
		f.Live = true
		var data any
		err := s.survey(ctx, r, f)
		if err == nil {
			data, err = read(ctx, r, f)
		}
		switch to, isRedirect := errors.AsType[redirectError](err); {
		case isRedirect:
			Redirect(w, string(to))
		case err != nil:
			fail(w, f, err)
		default:
			render(w, f.status, name, data)
		}
	}
}

// A redirectError is what a pageReader returns to send the browser to another address.
type redirectError string

func (e redirectError) Error() string { return "see " + string(e) }

// A requestError is a mistake in the request, with the HTTP status and the sentence to answer with.
type requestError struct {
	status int
	text   string
}

func (r *requestError) Error() string { return r.text }

// refuse answers with an error page, for a request that has no frame yet.
func (s *site) refuse(w http.ResponseWriter, r *http.Request, err error) { fail(w, s.frame(r), err) }

type failurePage struct {
	*frame
	Text string
}

func fail(w http.ResponseWriter, f *frame, err error) {
	status, title, text := http.StatusServiceUnavailable, "No data", "This page comes back by itself when Redis does."
	switch refused, isRefused := errors.AsType[*requestError](err); {
	case isRefused:
		status, title, text, f.Live = refused.status, http.StatusText(refused.status), refused.text, false
	case errors.Is(err, jobs.ErrInvalid):
		status, title, text, f.Live = http.StatusBadRequest, "Refused", err.Error(), false
	case errors.Is(err, jobs.ErrOutcomeUnknown):
		title, text = "Outcome unknown", "The change may have been made. Go back and look before you repeat it."
	case !f.Live:
		title, text = "Not done", "Go back and try again when Redis answers."
	}
	if status == http.StatusServiceUnavailable {
		f.Alerts = append([]alert{{Title: "Redis is away, or refuses.", Text: capital(err.Error())}}, f.Alerts...)
	}
	f.Title = title
	render(w, status, "failure", failurePage{f, text})
}

// maxForm limits the size of a form. Its fields are only typed times, limits and checkboxes.
const maxForm = 4 << 10

// writable refuses a request if the dashboard is read-only, and otherwise parses its form.
func (s *site) writable(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		switch {
		case s.cfg.ReadOnly:
			s.refuse(w, r, &requestError{http.StatusForbidden, "This dashboard is read-only."})
		case r.ParseForm() != nil:
			s.refuse(w, r, &requestError{http.StatusBadRequest, "The form is too large, or cannot be read. Go back and send it again."})
		default:
			next(w, r)
		}
	}
}

// An action makes the change that a form asks for, and returns the address to show next.
//
// Each form's address has the state that its page showed, as "was". If that state is out of date,
// the action changes nothing.
type action func(r *http.Request, was string) (next string, err error)

// form returns a handler that runs an action and then redirects the browser, so that a reload does
// not repeat the change.
func (s *site) form(do action) http.HandlerFunc {
	return s.writable(func(w http.ResponseWriter, r *http.Request) {
		was := r.URL.Query().Get("was")
		if was == "" {
			s.refuse(w, r, &requestError{http.StatusConflict, "The page is from before an upgrade, and nothing was changed. Reload it."})
			return
		}
		next, err := do(r, was)
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		Redirect(w, next)
	})
}
