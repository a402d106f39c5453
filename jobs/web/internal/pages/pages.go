// Package pages is the dashboard.
package pages

import (
	"html/template"
	"net/http"

	"github.com/dueq-go/dueq/jobs"
)

// Config says what the pages offer.
type Config struct {
	// ReadOnly hides the actions, and refuses them.
	ReadOnly bool
	// SignOut adds a button that posts to "logout".
	SignOut bool
}

// New returns the pages.
func New(c *jobs.Client, cfg Config) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write([]byte("<!doctype html><title>dueq</title>"))
	})
}

var login = template.Must(template.New("").Parse(`<!doctype html><title>dueq</title><form method="post" action="login"><input type="password" name="token"><input type="hidden" name="next" value="{{.}}"></form>`))

// Login answers 401 with a form that posts "token" and "next" to "login".
func Login(w http.ResponseWriter, r *http.Request, failed bool) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_ = login.Execute(w, "./")
}
