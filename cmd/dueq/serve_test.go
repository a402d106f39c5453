package main

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

// serve starts dueq serve on a free port. It returns a function that sends a request,
// such as "GET /", and checks the status and a part of the body.
func (s *shell) serve(args ...string) (p *process, expect func(status int, text, request, body string, headers ...string)) {
	p = s.start(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	p.stderr.await(s.t, "http://127.0.0.1:")
	base := regexp.MustCompile(`http://127.0.0.1:[1-9]\d*`).FindString(p.stderr.String())
	return p, func(status int, text, request, body string, headers ...string) {
		s.t.Helper()
		method, path, _ := strings.Cut(request, " ")
		r, err := http.NewRequestWithContext(s.t.Context(), method, base+path, strings.NewReader(body))
		if err != nil {
			s.t.Fatal(err)
		}
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			r.Header.Set(name, value)
		}
		r.Host, r.Close = r.Header.Get("Host"), true
		response, err := new(http.Transport).RoundTrip(r)
		if err != nil {
			s.t.Fatal(err)
		}
		defer response.Body.Close()
		if got, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(got), text) {
			s.t.Errorf("%s: want %d and %q, got %d %.300s", request, status, text, response.StatusCode, got)
		}
	}
}

func TestServe(t *testing.T) {
	s := newShell(t)
	p, expect := s.serve("--host", "jobs.example", "--behind-login")
	expect(201, "created", "POST /v1/queues/default/jobs", `{"kind":"k","key":"..","in":"1h","payload":{"id":9007199254740993}}`)
	if got := *s.job("k", "..").Text; got != `{"id":9007199254740993}` {
		t.Errorf("the payload is %s", got)
	}
	expect(200, "scheduled", "GET /v1/queues/default/jobs/k/..", "")
	expect(200, "<title>", "GET /", "", "Host: jobs.example")
	expect(200, "dueq_redis_up 1", "GET /metrics", "")
	expect(403, "--host", "GET /metrics", "", "Host: other.example")
	p.stop()
	if p.wait() != exitDone {
		t.Errorf("exit %d: %s", p.wait(), &p.stderr)
	}
}

func TestServeWithATokenLeavesOnlyTheHealthChecksOpen(t *testing.T) {
	s := newShell(t)
	s.env["DUEQ_TOKEN"] = "hunter2"
	p, expect := s.serve("--read-only")
	for _, path := range []string{"/", "/v1/queues", "/metrics"} {
		expect(401, "token", "GET "+path, "")
		expect(200, "", "GET "+path, "", "Authorization: Bearer hunter2")
	}
	expect(200, "", "GET /healthz", "")
	expect(200, "", "GET /readyz", "")
	expect(403, "read_only", "POST /v1/queues/q/pause", "", "Authorization: Bearer hunter2")
	if log := p.stderr.String(); strings.Contains(log, "hunter2") || !strings.Contains(log, "short enough to guess") {
		t.Errorf("the log is %s", log)
	}
}

func TestServeRefusesToBeOpen(t *testing.T) {
	s := newShell(t)
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		s.expect(exitUsage, "needs a token", "serve", "--listen", addr)
	}
	s.expect(exitUsage, "--token is empty", "serve", "--listen", "127.0.0.1:0", "--token", "")
	s.expect(exitUsage, "not a host name", "serve", "--listen", "127.0.0.1:0", "--behind-login", "--host", "https://jobs.example")
	s.expect(exitUsage, "needs a token", "serve", "--listen", "127.0.0.1:0", "--host", "jobs.example")
	s.expect(exitUsage, "needs a token", "serve", "--listen", "127.0.0.1:0", "--prefix", "/jobs")
	s.env["DUEQ_REDIS"] = "redis://:hunter2@" + testredis.Start(t, "--requirepass", "hunter2").Addr()
	s.expect(exitUsage, "needs a token", "serve", "--listen", "127.0.0.1:0")
}
