package web

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/api"
)

func TestMain(m *testing.M) { testredis.Main(m) }

const token = "correct-horse-battery"

// A fixture is a handler in a namespace of its own.
type fixture struct {
	*testing.T
	c *jobs.Client
	h http.Handler
}

func setup(t *testing.T, cfg Config) *fixture {
	t.Parallel()
	c := testkit.Open(t, testredis.URL(t), jobs.Config{})
	cfg.Metrics = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	return &fixture{t, c, must(New(c, cfg))}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// expect hands the handler a request such as "GET /", and checks the status and a part of the body.
func (f *fixture) expect(status int, text, request, body string, headers ...string) http.Header {
	f.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Host = "localhost:8080"
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
	f.h.ServeHTTP(w, r)
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		f.Errorf("%s %q: want %d and %q, got %d %.300s", request, headers, status, text, w.Code, w.Body)
	}
	h := w.Header()
	policy := h.Get("Content-Security-Policy")
	if !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") ||
		h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Access-Control-Allow-Origin") != "" {
		f.Errorf("%s: the headers are %v", request, h)
	}
	if status >= 400 && strings.HasPrefix(path, "/v1") && h.Get("Content-Type") != "application/problem+json" {
		f.Errorf("%s: the problem is %s", request, h.Get("Content-Type"))
	}
	return h
}

// everything returns a request for each route of the API, and some for the rest.
func everything() []string {
	requests := []string{"GET /", "GET /dead", "POST /pause?queue=x", "GET /metrics", "GET /static/../dead", "GET /static/%2e%2e/v1/queues"}
	for _, route := range api.Routes() {
		requests = append(requests, route.Method+" "+regexp.MustCompile(`{\w+}`).ReplaceAllString(route.Path, "x"))
	}
	return requests
}

func (f *fixture) untouched() {
	f.Helper()
	if queues := must(admin.New(f.c).Queues(f.Context())); len(queues) > 0 {
		f.Errorf("a change got through: %+v", queues)
	}
}

func TestEverythingButStaticFilesNeedsTheToken(t *testing.T) {
	f := setup(t, Config{Token: token})
	for _, request := range everything() {
		for _, auth := range []string{"", "Bearer ", "Bearer " + token[1:], "Bearer " + token + "x", "Basic " + token, token} {
			if h := f.expect(401, "token", request, "", "Authorization: "+auth); h.Get("WWW-Authenticate") == "" {
				t.Errorf("%s: no challenge", request)
			}
		}
	}
	f.untouched()
	for _, request := range []string{"GET /", "GET /metrics", "GET /v1/queues", "HEAD /v1/queues"} {
		f.expect(200, "", request, "", "Authorization: bearer "+token, "Host: dueq.internal")
	}
	login := httptest.NewRecorder()
	f.h.ServeHTTP(login, httptest.NewRequest(http.MethodGet, "/", nil))
	files := regexp.MustCompile(`static/[\w.]+`).FindAllString(login.Body.String(), -1)
	if len(files) == 0 {
		t.Errorf("the login page names no file: %s", login.Body)
	}
	for _, file := range files {
		f.expect(200, "", "GET /"+file, "")
	}
}

func TestOtherSitesCanNeitherActNorRead(t *testing.T) {
	f := setup(t, Config{BehindLogin: true})
	for _, request := range append(everything(), "OPTIONS /v1/queues") {
		for _, header := range []string{
			"Origin: https://other.example", "Origin: http://localhost:8081", "Origin: null",
			"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
		} {
			f.expect(403, "other web sites", request, "", header)
		}
		f.expect(403, "--host", request, "", "Host: other.example", "Origin: http://other.example", "Sec-Fetch-Site: same-origin")
	}
	link := []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}
	f.expect(403, "cross_origin", "POST /v1/queues/x/pause", "", link...)
	f.untouched()
	f.expect(200, "", "GET /", "", link...)
	f.expect(404, `\"new\": true`, "POST /v1/queues/x/pause", "", "Origin: http://localhost:8080")
	f.untouched()
	f.expect(204, "", "POST /v1/queues/x/pause", `{"new":true}`, "Origin: http://localhost:8080")
	f.expect(204, "", "POST /v1/queues/x/pause", "", "Origin: https://proxy.example", "Sec-Fetch-Site: same-origin")
}

func TestHosts(t *testing.T) {
	f := setup(t, Config{BehindLogin: true})
	named := Config{Token: token, Hosts: []string{"Jobs.example:443"}}
	for _, c := range []struct {
		cfg    Config
		status int
		hosts  string
	}{
		{Config{BehindLogin: true}, 200, "localhost LOCALHOST.:1 127.0.0.1:80 [::1]:80 [::1] 192.0.2.1"},
		{Config{BehindLogin: true}, 403, "jobs.example localhost.example 127.0.0.1.example:80 *"},
		{named, 200, "jobs.example jobs.example:8080 localhost"},
		{named, 403, "a.jobs.example other.example"},
		{Config{BehindLogin: true, Hosts: []string{"*"}}, 200, "other.example"},
	} {
		f.h = must(New(f.c, c.cfg))
		for host := range strings.FieldsSeq(c.hosts) {
			f.expect(c.status, "", "GET /v1/queues", "", "Host: "+host, "Authorization: Bearer "+token)
		}
	}
}

func TestBadConfigsAreRefused(t *testing.T) {
	f := setup(t, Config{BehindLogin: true})
	for _, cfg := range []Config{
		{}, {ReadOnly: true}, {Hosts: []string{"jobs.example"}}, {Token: token + "\n"}, {Token: " "},
		{Token: token, Hosts: []string{""}}, {Token: token, Hosts: []string{"https://jobs.example"}}, {Token: token, Hosts: []string{"*.example"}},
	} {
		if _, err := New(f.c, cfg); err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("%+v: %v", cfg, err)
		}
	}
}

func TestReadOnlyRefusesEveryChange(t *testing.T) {
	f := setup(t, Config{ReadOnly: true, Token: token})
	for _, request := range everything() {
		if !strings.HasPrefix(request, "GET") {
			f.expect(403, "read-only", request, "", "Authorization: Bearer "+token)
		}
	}
	f.untouched()
	f.expect(200, "", "GET /v1/queues", "", "Authorization: Bearer "+token)
	f.expect(303, "", "POST /login", "token="+token)
}

func TestSessions(t *testing.T) {
	f := setup(t, Config{Token: token})
	if h := f.expect(401, "", "POST /login", "token=wrong"); h.Get("Set-Cookie") != "" {
		t.Error("a wrong token got a cookie")
	}
	f.expect(403, "", "POST /login", "token="+token, "Sec-Fetch-Site: cross-site")
	set := f.expect(303, "", "POST /login", "token="+token, "Origin: https://localhost:8080").Get("Set-Cookie")
	cookie := must(http.ParseSetCookie(set))
	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(set, token) {
		t.Errorf("the cookie is %s", set)
	}
	for value, status := range map[string]int{
		cookie.Value: 200, "9" + cookie.Value: 401, token: 401, "": 401,
		must(newAuthenticator(Config{Token: token})).secrets[0].session(time.Now().Add(-time.Second)): 401,
		must(newAuthenticator(Config{Token: "old"})).secrets[0].session(time.Now().Add(time.Hour)):    401,
	} {
		f.expect(status, "", "GET /", "", "Cookie: "+cookie.Name+"="+value)
	}
}

func TestALoginStaysWithinThePrefix(t *testing.T) {
	f := setup(t, Config{Token: token})
	for next, want := range map[string]string{
		"./job?key=a%2F..": "./job?key=a%2F..", "/dead": "./dead", "": "./",
		"https://other.example": "./", "//other.example": "./", "///other.example": "./other.example", `/\other.example`: "./%5Cother.example",
		"javascript:x": "./", "../admin": "./", "a/%2e%2E/.%2e/admin": "./", ".\t./admin": "./", `..\admin`: "./..%5Cadmin",
	} {
		if got := f.expect(303, "", "POST /login", url.Values{"token": {token}, "next": {next}}.Encode()).Get("Location"); got != want {
			t.Errorf("next %q leads to %q, not %q", next, got, want)
		}
	}
}

func TestItWorksUnderAPrefix(t *testing.T) {
	f := setup(t, Config{Token: token})
	for _, prefix := range []string{"/ops/jobs", "/ops/jobs/"} {
		server := httptest.NewServer(http.StripPrefix(prefix, f.h))
		defer server.Close()
		browser := server.Client()
		browser.Jar = must(cookiejar.New(nil))
		visit := func(method, path, body string, status int, endsAt string) {
			t.Helper()
			r := must(http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(body)))
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			response, err := browser.Do(r)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if at := response.Request.URL.RequestURI(); response.StatusCode != status || at != endsAt {
				t.Errorf("%s: %s %s: %d at %s: %.200s", prefix, method, path, response.StatusCode, at, must(io.ReadAll(response.Body)))
			}
		}
		visit("GET", prefix, "", 401, "/ops/jobs/")
		visit("POST", "/ops/jobs/login", "next=./workers&token="+token, 200, "/ops/jobs/workers")
		if leaked := browser.Jar.Cookies(must(url.Parse(server.URL + "/ops/other"))); len(leaked) > 0 {
			t.Errorf("the cookie goes beyond the prefix: %v", leaked)
		}
		const job = "/ops/jobs/v1/queues/a%2Fb/jobs"
		visit("POST", job, `{"kind":"k","key":"../x","replace":true}`, 201, job)
		visit("GET", job+"/k/..%2Fx", "", 200, job+"/k/..%2Fx")
		visit("POST", "/ops/jobs/logout", "", 401, "/ops/jobs/")
	}
}
