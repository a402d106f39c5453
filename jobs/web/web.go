// Package web serves dueq's JSON API, under /v1, and its dashboard.
//
// The handler can be mounted under any prefix, since all its links and redirects are relative:
//
//	h, err := web.New(c, web.Config{Token: os.Getenv("JOBS_TOKEN")})
//	mux.Handle("/jobs/", http.StripPrefix("/jobs", h))
//
// Whatever the [Config], other web sites can neither make changes through the handler nor read from
// it. Timeouts and TLS are up to your [http.Server].
package web

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
	"github.com/dueq-go/dueq/jobs/web/internal/api"
	"github.com/dueq-go/dueq/jobs/web/internal/pages"
)

// Config is a handler's settings. It needs a Token, Tokens or BehindLogin.
type Config struct {
	// Token is the secret that the API requires as "Authorization: Bearer", and that the dashboard
	// asks for. It may do everything.
	Token string
	// Tokens are further tokens, by name. Changes are recorded under that name.
	Tokens map[string]Token
	// BehindLogin says that your own login stands in front of the handler, so that it needs no Token.
	// Whoever reaches the handler can then read every payload and cancel every job.
	BehindLogin bool
	// ReadOnly refuses every change.
	ReadOnly bool
	// Hosts are the names, beside localhost and IP addresses, that a request may have as its Host.
	// That keeps out a site that points its own name at this server. Behind your own proxy, give
	// the name that it passes on.
	//
	// "*" allows any name. That is safe behind a login, which such a site cannot pass, so "*" is
	// the default when there is a token.
	Hosts []string
	// Metrics is served at /metrics, behind the same checks. By default, nothing is served there.
	Metrics http.Handler
}

func (cfg Config) hasToken() bool { return cfg.Token != "" || len(cfg.Tokens) > 0 }

// New returns the handler of the API and the dashboard. It starts nothing.
func New(c *jobs.Client, cfg Config) (http.Handler, error) {
	if c == nil {
		return nil, errors.New("the client is nil: pass one from jobs.Open")
	}
	if !cfg.hasToken() && !cfg.BehindLogin {
		return nil, errors.New("the token is empty, so anybody could read payloads and cancel jobs: " +
			"set Token (is its variable set?), or BehindLogin if your own login stands in front")
	}
	hosts, err := newHosts(cfg)
	if err != nil {
		return nil, err
	}
	auth, err := newAuthenticator(cfg)
	if err != nil {
		return nil, err
	}
	return &handler{
		hosts: hosts, auth: auth, readOnly: cfg.ReadOnly, metrics: cfg.Metrics,
		refusals: report.NewSummary(hidden.Open(c).Store.Log, logrus.WarnLevel, "refused a request"),
		api:      api.New(c),
		pages:    pages.New(c, pages.Config{ReadOnly: cfg.ReadOnly, SignOut: auth != nil}),
	}, nil
}

type handler struct {
	hosts    hosts
	auth     *authenticator // nil without a token
	readOnly bool
	refusals *report.Summary

	api, pages, metrics http.Handler
}

// ServeHTTP makes every access check, in order. Only responses without job data are served before
// the token is checked.
func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSecurityHeaders(w.Header())
	if to, ok := slashRedirect(r); ok {
		pages.Redirect(w, to)
		return
	}
	r = withLeadingSlash(r)
	path := r.URL.EscapedPath()
	switch {
	case !h.hosts.allow(r.Host):
		h.refuseAndLog(w, r, api.WrongHost, "this server does not answer to that name: add it with --host, or to web.Config.Hosts")
	case fromAnotherSite(r):
		h.refuseAndLog(w, r, api.CrossOrigin, whyAnotherSite(r))
	case isRead(r) && isAsset(r):
		h.pages.ServeHTTP(w, r)
	case h.auth != nil && path == "/login":
		h.auth.login(w, r)
	case h.auth != nil && path == "/logout":
		h.auth.logout(w, r)
	case h.auth == nil:
		h.serveCaller(w, r, access.Caller{Name: "web, no token", Roles: access.Operate})
	default:
		if caller, ok := h.auth.authenticate(r); ok {
			h.serveCaller(w, r, caller)
		} else {
			askForToken(w, r)
		}
	}
}

// serveCaller serves a request whose caller is known. The API and the pages check each route's
// roles.
func (h *handler) serveCaller(w http.ResponseWriter, r *http.Request, caller access.Caller) {
	r = r.WithContext(access.With(r.Context(), caller))
	switch isMetrics := r.URL.EscapedPath() == "/metrics" && h.metrics != nil; {
	case isTooDeep(r):
		http.Error(w, tooDeep, http.StatusNotFound)
	case h.readOnly && !isRead(r):
		refuse(w, r, api.ReadOnly, "this server is read-only: make changes through another")
	case isAPI(r):
		h.api.ServeHTTP(w, r)
	case isMetrics && !caller.May(access.Read):
		refuse(w, r, api.Forbidden, caller.Refusal(access.Read))
	case isMetrics:
		h.metrics.ServeHTTP(w, r)
	default:
		h.pages.ServeHTTP(w, r)
	}
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.EscapedPath()+"/", "/v1/") }

// isAsset reports whether r is for one of the static files that the login page needs. A path with
// ".." does not count, since a router could resolve it to another page.
func isAsset(r *http.Request) bool {
	return strings.HasPrefix(r.URL.EscapedPath(), "/static/") && !strings.Contains(r.URL.Path, "..")
}

// refuseAndLog refuses a request because of its Host or origin. It logs the refusal, since the
// usual cause is a proxy's setting.
func (h *handler) refuseAndLog(w http.ResponseWriter, r *http.Request, code api.Code, why string) {
	h.refusals.Add(1, logrus.Fields{"host": fmt.Sprintf("%.100s", r.Host), "origin": fmt.Sprintf("%.100s", r.Header.Get("Origin")), "why": why})
	refuse(w, r, code, why)
}

// refuse answers a program in JSON and a person in plain text.
func refuse(w http.ResponseWriter, r *http.Request, code api.Code, why string) {
	if isAPI(r) {
		api.Refuse(w, code, why)
		return
	}
	http.Error(w, why, code.Status())
}
