package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
	"github.com/dueq-go/dueq/jobs/web/internal/api"
	"github.com/dueq-go/dueq/jobs/web/internal/pages"
)

var tokens = map[string]Token{
	"shop":    {Roles: []string{"produce"}, Secrets: []string{"produce", "produce-new"}},
	"monitor": {Roles: []string{"read"}, Secrets: []string{"read"}},
	"support": {Roles: []string{"read", "produce"}, Secrets: []string{"support"}},
	"oncall":  {Roles: []string{"operate"}, Secrets: []string{"operate"}},
}

const jobRoute = "/v1/queues/{queue}/jobs/{kind}/{key}"

// What the manual promises. Any other GET is for read, and any other change for operate.
var (
	forProduce = []string{
		"POST /v1/queues/{queue}/jobs", "POST /v1/queues/{queue}/jobs/bulk", "DELETE " + jobRoute, "POST " + jobRoute + "/reschedule",
		"POST " + jobRoute + "/retry", "POST " + jobRoute + "/signal", "POST /run", "POST /reschedule", "POST /cancel",
	}
	forBoth = []string{"GET " + jobRoute, "GET " + jobRoute + "/result", "GET /v1/status", "GET /v1/openapi.yaml"}
)

func promised(route string) []string {
	switch {
	case slices.Contains(forProduce, route):
		return []string{"produce", "produce-new", "support", "operate", token}
	case slices.Contains(forBoth, route):
		return []string{"produce", "produce-new", "read", "support", "operate", token}
	case strings.HasPrefix(route, "GET ") && !strings.HasPrefix(route, "GET /retry-") && !strings.HasPrefix(route, "GET /delete-"):
		return []string{"read", "support", "operate", token}
	default:
		return []string{"operate", token}
	}
}

func (f *fixture) send(request, body string, header ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if header != nil {
		r.Header.Set(header[0], header[1])
	}
	f.h.ServeHTTP(w, r)
	return w
}

func TestEveryRouteAndFormWithEveryRole(t *testing.T) {
	f := setup(t, Config{Token: token, Tokens: tokens})
	routes := pages.Routes()
	routes["GET /metrics"] = access.Read
	for _, route := range api.Routes() {
		routes[route.Method+" "+route.Path] = route.Needs
	}
	for route, needs := range routes {
		if needs == 0 {
			t.Errorf("%s names no role", route)
		}
		for _, secret := range []string{"produce", "produce-new", "read", "support", "operate", token, "wrong"} {
			status := f.send(regexp.MustCompile(`{\w+}`).ReplaceAllString(route, "x"), "", "Authorization", "Bearer "+secret).Code
			got, want := status != http.StatusForbidden && status != http.StatusUnauthorized, slices.Contains(promised(route), secret)
			if got != want || (status == http.StatusUnauthorized) != (secret == "wrong") {
				t.Errorf("%s with %s: got %d; allowed should be %t", route, secret, status, want)
			}
		}
	}
	if (access.Caller{Roles: access.Operate}).May(0) {
		t.Error("a route that names no role is open")
	}
}

func TestPagesOfferWhatTheTokenMayDo(t *testing.T) {
	f := setup(t, Config{Tokens: tokens})
	job := jobs.Request{Ref: jobs.Ref{Kind: "k", Key: "1"}, In: time.Hour, Settings: jobs.Settings{Tags: []string{"t"}, Group: "g"}}
	_, err := f.c.Schedule(t.Context(), job)
	_, cronErr := f.c.SetCron(t.Context(), jobs.Cron{Name: "c", Spec: "@daily"}, jobs.Request{Ref: jobs.Ref{Kind: "k"}})
	if err := errors.Join(err, cronErr); err != nil {
		t.Fatal(err)
	}
	for secret, want := range map[string]string{
		"read": "logout", "support": "cancel logout reschedule run",
		"operate": "cancel cancel-tag limit logout pause pause-cron remove-cron reschedule run run-cron",
	} {
		var forms []string
		for _, page := range []string{"", "queue", "job?kind=k&key=1", "cron", "tag?name=t", "workers", "activity"} {
			html := f.send("GET /"+page, "", "Authorization", "Bearer "+secret).Body.String()
			for _, form := range regexp.MustCompile(`method="post" action="\./([\w-]+)`).FindAllStringSubmatch(html, -1) {
				forms = append(forms, form[1])
			}
		}
		if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(forms))), " "); got != want {
			t.Errorf("%s is offered %q, want %q", secret, got, want)
		}
	}
}

func TestARemovedSecretEndsItsSignIns(t *testing.T) {
	f := setup(t, Config{Tokens: tokens})
	cookies := map[string]string{}
	for _, secret := range []string{"support", "operate"} {
		cookies[secret], _, _ = strings.Cut(f.send("POST /login", "token="+secret).Header().Get("Set-Cookie"), ";")
	}
	f.expect(200, "token support", "GET /", "", "Cookie: "+cookies["support"])
	f.expect(403, "needs the role operate", "POST /pause?was=running", "", "Cookie: "+cookies["support"])
	f.expect(401, "is for an application", "POST /login", "token=produce")

	f.h = must(New(f.c, Config{Tokens: map[string]Token{"support": {Roles: []string{"read"}, Secrets: []string{"another"}}, "oncall": tokens["oncall"]}}))
	f.expect(401, "Sign in", "GET /", "", "Cookie: "+cookies["support"])
	f.expect(200, "token oncall", "GET /", "", "Cookie: "+cookies["operate"])
}

func TestBadTokensAreRefused(t *testing.T) {
	f := setup(t, Config{Token: token})
	for want, bad := range map[string]Token{
		"has no role":          {Secrets: []string{"s"}},
		"has no secret":        {Roles: []string{"read"}},
		"has an empty secret":  {Roles: []string{"read"}, Secrets: []string{""}},
		`unknown role "admin"`: {Roles: []string{"admin"}, Secrets: []string{"s"}},
		"have the same secret": {Roles: []string{"read"}, Secrets: []string{token}},
	} {
		if _, err := New(f.c, Config{Token: token, Tokens: map[string]Token{"shop": bad}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
