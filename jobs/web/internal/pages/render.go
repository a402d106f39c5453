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
	_, _ = page.WriteTo(w) // the browser has gone
}

// readTimeout bounds a page's own reads, which may scan.
const readTimeout = 10 * time.Second

// A reader returns a template's data, which embeds the frame.
type reader func(ctx context.Context, r *http.Request, f *frame) (any, error)

func (s *site) page(name string, read reader) http.HandlerFunc {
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
		var to elsewhere
		switch {
		case errors.As(err, &to):
			redirect(w, string(to))
		case err != nil:
			fail(w, f, err)
		default:
			render(w, f.status, name, data)
		}
	}
}

// elsewhere is what a reader returns to send the browser to another address.
type elsewhere string

func (e elsewhere) Error() string { return "see " + string(e) }

// A refusal is a fault of the request, in a sentence.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

// refuse answers with an error where no frame has been read.
func (s *site) refuse(w http.ResponseWriter, r *http.Request, err error) { fail(w, s.frame(r), err) }

type failurePage struct {
	*frame
	Text string
}

func fail(w http.ResponseWriter, f *frame, err error) {
	status, title, text := http.StatusServiceUnavailable, "No data", "This page comes back by itself when Redis does."
	var refused *refusal
	switch {
	case errors.As(err, &refused):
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
