package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
	"github.com/dueq-go/dueq/pool"
)

func TestMain(m *testing.M) { testredis.Main(m) }

// A fixture is the API on a server and in a namespace of its own. It holds every
// response against openapi.yaml.
type fixture struct {
	*testing.T
	c      *jobs.Client
	server *httptest.Server
	// succeeded has the operations that did, as "METHOD path".
	succeeded map[string]bool
}

func setup(t *testing.T) *fixture {
	t.Parallel()
	return open(t, testredis.URL(t), jobs.Config{})
}

func open(t *testing.T, url string, cfg jobs.Config) *fixture {
	cfg.Namespace = testredis.Namespace(t)
	c := testkit.Open(t, url, cfg)
	server := httptest.NewServer(AsOperator(New(c)))
	t.Cleanup(server.Close)
	return &fixture{T: t, c: c, server: server, succeeded: map[string]bool{}}
}

// AsOperator stands in for package web.
func AsOperator(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.ServeHTTP(w, r.WithContext(access.With(r.Context(), access.Caller{Name: "token test", Roles: access.Operate})))
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// do sends a request such as "GET /v1/queues", as curl -d would, and checks its status.
func (f *fixture) do(status int, request, body string) []byte {
	f.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(f.Context(), method, f.server.URL+path, strings.NewReader(body)))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := f.server.Client().Do(r)
	if err != nil {
		f.Fatal(err)
	}
	defer response.Body.Close()
	got := must(io.ReadAll(response.Body))
	if response.StatusCode != status {
		f.Fatalf("%s %.200s: want %d, got %d %.500s", request, body, status, response.StatusCode, got)
	}
	f.conforms(r, body, response, got)
	return got
}

func read[T any](f *fixture, status int, request, body string) (v T) {
	f.Helper()
	if err := json.Unmarshal(f.do(status, request, body), &v); err != nil {
		f.Fatalf("%s: %v", request, err)
	}
	return v
}

func (f *fixture) refused(code Code, text, request, body string) problemError {
	f.Helper()
	p := read[problemError](f, code.Status(), request, body)
	if p.Code != code || p.Status != code.Status() || !strings.Contains(p.Detail, text) {
		f.Errorf("%s %.200s: want %s with %q, got %+v", request, body, code, text, p)
	}
	return p
}

func equal[T any](f *fixture, what string, got, want T) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

const postJob = "POST /v1/queues/q/jobs"

func (f *fixture) job(key string) view.Job {
	f.Helper()
	return read[view.Job](f, 200, "GET /v1/queues/q/jobs/k/"+key, "")
}

func (f *fixture) queue() admin.Queue {
	f.Helper()
	return read[admin.Queue](f, 200, "GET /v1/queues/q", "")
}

// work runs a pool with the handler of the kind k, until the test ends or stop is called.
func work[T any](f *fixture, handle func(context.Context, *jobs.Job[T]) error) (stop func()) {
	var r jobs.Registry
	jobs.Define[T]("k", jobs.Queue("q")).Handle(&r, handle)
	return testkit.Background(f, func(ctx context.Context) error {
		return pool.Run(ctx, f.c, &r, pool.Config{Concurrency: 50, WithMover: true})
	})
}
