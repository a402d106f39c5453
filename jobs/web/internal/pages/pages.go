// Package pages is the dashboard: HTML made on the server, and a little script that refreshes it.
//
// It does not know the prefix it is mounted under. So every page is one path
// segment deep, names its subject in the query, and links relatively. Tokens and
// the checks of Origin and Host belong to package web, which says who the caller is.
package pages

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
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
	// bulkTimeLimit is how long one request may spend counting or changing jobs.
	bulkTimeLimit time.Duration
	surveyCache   *surveyCache
}

var states = []jobs.State{jobs.Scheduled, jobs.Ready, jobs.Processing, jobs.Retrying, jobs.Dead}

// New returns the pages, with their style, script and icon under /static/.
func New(c *jobs.Client, cfg Config) http.Handler {
	return newSite(c, cfg).routes()
}

func newSite(c *jobs.Client, cfg Config) *site {
	return &site{c: c, admin: admin.New(c), cfg: cfg, bulkTimeLimit: 3 * time.Second, surveyCache: &surveyCache{admin: admin.New(c)}}
}

// A route is a page or a form. A caller must have one of the roles in needs.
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

		"POST run":        {produce, s.form(s.run)},
		"POST reschedule": {produce, s.form(s.reschedule)},
		"POST cancel":     {produce, s.form(s.cancel)},

		"POST pause":       {operate, s.form(s.setPaused(true))},
		"POST resume":      {operate, s.form(s.setPaused(false))},
		"POST limit":       {operate, s.form(s.limit)},
		"POST recover":     {operate, s.form(s.recoverStuck)},
		"POST run-cron":    {operate, s.form(s.runCron)},
		"POST pause-cron":  {operate, s.form(s.pauseCron)},
		"POST remove-cron": {operate, s.form(s.removeCron)},
		"POST cancel-tag":  {operate, s.form(s.cancelTag)},
	}
	for _, state := range states {
		routes["GET "+string(state)] = route{read, s.page("list", s.list(state))}
	}
	for _, b := range bulkChanges {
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
		// Assets need no role, since the login page uses them.
		if method == http.MethodGet && serveAsset(w, r) {
			return
		}
		switch route, found := routes[method+" "+strings.TrimPrefix(r.URL.Path, "/")]; {
		case !found:
			s.refuse(w, r, &requestError{http.StatusNotFound, "There is no such page."})
		case !caller.May(route.needs):
			s.refuse(w, r, &requestError{http.StatusForbidden, capital(caller.Refusal(route.needs)) + "."})
		case method == http.MethodPost:
			defer s.surveyCache.forget()
			route.serve(w, r)
		default:
			route.serve(w, r)
		}
	})
}

// Login answers 401 with a form that posts "token" and "next" to "login". Next is the page that
// was asked for, relative to the dashboard's root. If mistake is not "", it says why the last
// attempt failed.
func Login(w http.ResponseWriter, r *http.Request, mistake string) {
	next := "./"
	switch {
	case mistake != "" && r.PostFormValue("next") != "":
		next = r.PostFormValue("next")
	case r.Method == http.MethodGet:
		next += strings.TrimPrefix(r.URL.RequestURI(), "/")
	}
	render(w, http.StatusUnauthorized, "login", loginPage{&frame{Title: "Sign in", HideNav: true}, next, mistake})
}

type loginPage struct {
	*frame
	Next, Mistake string
}

// Redirect answers 303, and leaves the address relative. http.Redirect would resolve the address
// against a path that has lost its prefix.
func Redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}

//go:embed static
var staticFiles embed.FS

// mediaTypes is given here because a machine's own table of media types may be wrong.
var mediaTypes = map[string]string{".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

// serveAsset serves a file under /static/, and reports whether r is for such a file. The browser
// must revalidate the file each time, so that it never uses an old script after an upgrade.
func serveAsset(w http.ResponseWriter, r *http.Request) (served bool) {
	content, err := staticFiles.ReadFile(strings.TrimPrefix(r.URL.Path, "/"))
	if err != nil {
		return false
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(r.URL.Path)]+"; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	return true
}
