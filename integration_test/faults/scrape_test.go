package faults

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/metrics"
)

func TestAScrapeFarFromRedisCallsNoHealthyQueueDown(t *testing.T) {
	t.Parallel()
	const empty, waiting = 4500, 500
	s := newSite(t)
	s.must(hidden.Open(s.client).Store.Register(s.ctx, numbered("empty", empty)))
	for _, queue := range numbered("waiting", waiting) {
		_, err := s.client.Schedule(s.ctx, jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: "finish"}, In: time.Hour})
		s.must(err)
	}
	far, link := s.proxied()
	handler := metrics.New(far.open()).Handler()
	// scrape returns how many queues are up.
	scrape := func() (up int) {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(s.ctx, http.MethodGet, "/metrics", nil))
		for line := range strings.Lines(w.Body.String()) {
			if !strings.HasPrefix(line, "dueq_queue_up{") {
				continue
			}
			if !strings.HasSuffix(line, " 1\n") {
				t.Fatalf("a healthy queue has %s", line)
			}
			up++
		}
		return up
	}
	link.Delay(20 * time.Millisecond)
	s.until("a scrape has every queue", func() bool { return scrape() == empty+waiting })
	// So far away that the time runs out before the last queues.
	link.Delay(250 * time.Millisecond)
	t.Logf("%d queues were read", scrape())
}
