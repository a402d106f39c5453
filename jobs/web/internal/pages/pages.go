// Package pages is the dashboard: HTML made on the server, and a little script that refreshes it.
//
// It does not know the prefix it is mounted under. So every page is one path
// segment deep, names its subject in the query, and links relatively. Tokens and
// the checks of Origin and Host belong to package web, which says who the caller is.
package pages

import (
	"net/http"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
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

// A route is a page or a form, with the roles of which a caller needs one.
type route struct {
	needs access.Roles
	serve http.HandlerFunc
}

// table has the routes, by method and name.
func (s *site) table() map[string]route {
	const read, produce, operate = access.Read, access.Produce, access.Operate
	routes := map[string]route{
		"GET ":         {read, s.page("overview", s.overview)},
		"GET queue":    {read, s.page("queue", s.queue)},
		"GET errors":   {read, s.page("errors", s.errors)},
		"GET job":      {read, s.page("job", s.job)},
		"GET search":   {read, s.page("search", s.search)},
		"GET workers":  {read, s.page("workers", s.workers)},
		"GET cron":     {read, s.page("cron", s.cron)},
		"GET tag":      {read, s.page("tag", s.tag)},
		"GET activity": {read, s.page("activity", s.activity)},
		"GET payload":  {read, s.payload},

		"POST run":        {produce, s.action(s.run)},
		"POST reschedule": {produce, s.action(s.reschedule)},
		"POST cancel":     {produce, s.action(s.cancel)},

		"POST pause":       {operate, s.action(s.pause)},
		"POST resume":      {operate, s.action(s.resume)},
		"POST limit":       {operate, s.action(s.limit)},
		"POST recover":     {operate, s.action(s.recoverStuck)},
		"POST run-cron":    {operate, s.action(s.runCron)},
		"POST pause-cron":  {operate, s.action(s.pauseCron)},
		"POST remove-cron": {operate, s.action(s.removeCron)},
		"POST cancel-tag":  {operate, s.action(s.cancelTag)},
	}
	for _, state := range states {
		routes["GET "+string(state)] = route{read, s.page("list", s.list(state))}
	}
	for _, b := range bulks {
		routes["GET "+b.Path()] = route{operate, s.writable(s.page("confirm", s.confirm(b)))}
		routes["POST "+b.Path()] = route{operate, s.writable(s.changeMany(b))}
	}
	return routes
}

// Routes returns the roles that each page and form needs, by "METHOD /path".
func Routes() map[string]access.Roles {
	needs := map[string]access.Roles{}
	for name, route := range new(site).table() {
		needs[strings.Replace(name, " ", " /", 1)] = route.needs
	}
	return needs
}

func (s *site) routes() http.Handler {
	routes := s.table()
	// Not a ServeMux, whose redirects are absolute and so would drop the prefix.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method, caller := r.Method, access.From(r.Context())
		if method == http.MethodHead {
			method = http.MethodGet
		}
		route, found := routes[method+" "+strings.TrimPrefix(r.URL.Path, "/")]
		name, isStatic := strings.CutPrefix(r.URL.Path, "/static/")
		switch file, isAsset := assets[name]; {
		case isStatic && isAsset && method == http.MethodGet: // the page that asks for a token needs these
			file.serve(w, r)
		case !found:
			s.refuse(w, r, &refusal{http.StatusNotFound, "There is no such page."})
		case !caller.May(route.needs):
			s.refuse(w, r, &refusal{http.StatusForbidden, capital(caller.Refusal(route.needs)) + "."})
		case method == http.MethodPost:
			defer s.surveyor.forget()
			route.serve(w, r)
		default:
			route.serve(w, r)
		}
	})
}

// Login answers 401 with a form that posts "token" and "next" to "login". Next is
// the page that was asked for, relative to the dashboard's root. The mistake, unless it is "", says
// why the last attempt failed.
func Login(w http.ResponseWriter, r *http.Request, mistake string) {
	next := "./"
	switch {
	case mistake != "" && r.PostFormValue("next") != "":
		next = r.PostFormValue("next")
	case r.Method == http.MethodGet:
		next += strings.TrimPrefix(r.URL.RequestURI(), "/")
	}
	render(w, http.StatusUnauthorized, "login", loginPage{&frame{Title: "Sign in", Bare: true}, next, mistake})
}

type loginPage struct {
	*frame
	Next, Mistake string
}

// redirect is http.Redirect, but leaves the address relative.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}
