package metrics_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/metrics"
)

func TestMain(m *testing.M) { testredis.Main(m) }

// A site is one test's namespace and a monitor of it.
type site struct {
	*testing.T
	*metrics.Monitor
	namespace string
	client    *jobs.Client
	handler   http.Handler
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	return siteAt(t, testredis.URL(t), testredis.Namespace(t))
}

func siteAt(t *testing.T, url, namespace string) *site {
	t.Helper()
	c := testkit.Open(t, url, jobs.Config{Namespace: namespace})
	m := metrics.New(c)
	return &site{T: t, Monitor: m, namespace: namespace, client: c, handler: m.Handler()}
}

// background runs a loop until the test ends or stop is called.
func (s *site) background(run func(context.Context) error) (stop func()) {
	return testkit.Background(s, run)
}

func (s *site) schedule(requests ...jobs.Request) {
	s.Helper()
	if _, err := s.client.Schedule(s.Context(), requests...); err != nil {
		s.Fatal(err)
	}
}

func (s *site) get(path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func (s *site) wantPage(path string, code int, text string) {
	s.Helper()
	if w := s.get(path); w.Code != code || !strings.Contains(w.Body.String(), text) {
		s.Errorf("%s: want %d and %q, got %d and %q", path, code, text, w.Code, w.Body)
	}
}

// samples are values by series, as /metrics writes them.
type samples map[string]float64

func (s *site) scrape() samples {
	s.Helper()
	w, all := s.get("/metrics"), samples{}
	if w.Code != http.StatusOK {
		s.Fatalf("the scrape failed with %d: %s", w.Code, w.Body)
	}
	for line := range strings.Lines(w.Body.String()) {
		if at := strings.LastIndex(line, " "); strings.HasPrefix(line, "dueq_") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			if err != nil {
				s.Fatal(err)
			}
			all[line[:at]] = value
		}
	}
	return all
}

func (s *site) await(series string, want float64) {
	s.Helper()
	testredis.Eventually(s, series+" has its value", func() bool {
		got, ok := s.scrape()[series]
		return ok && got == want
	})
}

func (s *site) want(want samples) samples {
	s.Helper()
	all := s.scrape()
	for series, value := range want {
		if got, ok := all[series]; !ok || got != value {
			s.Errorf("%s: want %v, got %v (present: %v)", series, value, got, ok)
		}
	}
	return all
}

func (all samples) count(prefix string) (n int) {
	for series := range all {
		if strings.HasPrefix(series, prefix) {
			n++
		}
	}
	return n
}
