// Package pages is the dashboard: HTML made on the server, and a little script that refreshes it.
//
// It does not know the prefix it is mounted under. So every page is one path
// segment deep, names its subject in the query, and links relatively. Tokens and
// the checks of Origin and Host belong to package web.
package pages

import (
	"net/http"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

// Config says what the pages offer.
type Config struct {
	// ReadOnly hides the actions, and refuses them.
	ReadOnly bool
	// SignOut adds a button that posts to "logout".
	SignOut bool
}

type site struct {
	c     *jobs.Client
	admin admin.Admin
	cfg   Config
	// patience is how long one request goes on counting or changing jobs.
	patience time.Duration
	surveyor *surveyor
}

var states = []jobs.State{jobs.Scheduled, jobs.Ready, jobs.Processing, jobs.Retrying, jobs.Dead}

// New returns the pages, with their style, script and icon under /static/.
func New(c *jobs.Client, cfg Config) http.Handler {
	return newSite(c, cfg).routes()
}

func newSite(c *jobs.Client, cfg Config) *site {
	return &site{c: c, admin: admin.New(c), cfg: cfg, patience: 3 * time.Second, surveyor: &surveyor{admin: admin.New(c)}}
}

func (s *site) routes() http.Handler {
	routes := map[string]http.HandlerFunc{
		"GET ":        s.page("overview", s.overview),
		"GET queue":   s.page("queue", s.queue),
		"GET errors":  s.page("errors", s.errors),
		"GET job":     s.page("job", s.job),
		"GET search":  s.page("search", s.search),
		"GET workers": s.page("workers", s.workers),
		"GET cron":    s.page("cron", s.cron),
		"GET tag":     s.page("tag", s.tag),
		"GET payload": s.payload,

		"POST pause":       s.action(s.pause),
		"POST resume":      s.action(s.resume),
		"POST run":         s.action(s.run),
		"POST reschedule":  s.action(s.reschedule),
		"POST cancel":      s.action(s.cancel),
		"POST recover":     s.action(s.recoverStuck),
		"POST run-cron":    s.action(s.runCron),
		"POST remove-cron": s.action(s.removeCron),
		"POST cancel-tag":  s.action(s.cancelTag),
	}
	for _, state := range states {
		routes["GET "+string(state)] = s.page("list", s.list(state))
	}
	for _, b := range bulks {
		routes["GET "+b.Path()] = s.writable(s.page("confirm", s.confirm(b)))
		routes["POST "+b.Path()] = s.writable(s.changeMany(b))
	}
	for name, file := range assets {
		routes["GET static/"+name] = file.serve
	}

	// Not a ServeMux, whose redirects are absolute and so would drop the prefix.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method := r.Method
		if method == http.MethodHead {
			method = http.MethodGet
		}
		serve, found := routes[method+" "+strings.TrimPrefix(r.URL.Path, "/")]
		if !found {
			s.refuse(w, r, &refusal{http.StatusNotFound, "There is no such page."})
			return
		}
		if method == http.MethodPost {
			defer s.surveyor.forget()
		}
		serve(w, r)
	})
}

// Login answers 401 with a form that posts "token" and "next" to "login". Next is
// the page that was asked for, relative to the dashboard's root.
func Login(w http.ResponseWriter, r *http.Request, failed bool) {
	next := "./"
	switch {
	case failed && r.PostFormValue("next") != "":
		next = r.PostFormValue("next")
	case r.Method == http.MethodGet:
		next += strings.TrimPrefix(r.URL.RequestURI(), "/")
	}
	render(w, http.StatusUnauthorized, "login", loginPage{&frame{Title: "Sign in", Bare: true}, next, failed})
}

type loginPage struct {
	*frame
	Next   string
	Failed bool
}

// redirect is http.Redirect, but leaves the address relative.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}
