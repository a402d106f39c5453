package doors

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web"
	"github.com/dueq-go/dueq/pool"
)

func TestAReplacedJobsOldRunShowsAsIgnored(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.schedule(jobs.Request{Ref: full.Ref, Replace: true})
	var r jobs.Registry
	kindOf(full).Handle(&r, func(ctx context.Context, _ *jobs.Job[[]byte]) error {
		_, err := s.client.Schedule(ctx, jobs.Request{Ref: full.Ref, Replace: true, In: time.Hour})
		return err
	})
	events := make(chan jobs.Event, 10)
	r.OnEvent(func(e jobs.Event) { events <- e })
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.client, &r, pool.Config{}) })
	if e := receive(t, events); e.Type != jobs.EventDone || !e.Ignored {
		t.Errorf("the hook heard %+v", e)
	}

	handler, err := web.New(s.client, web.Config{BehindLogin: true})
	s.must(err)
	get := func(path string) string {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost"+path, nil))
		return w.Body.String()
	}
	for _, shown := range []struct{ text, want string }{
		{s.dueq("", "job", "find", full.Key), "ignored (done)"},
		{get("/v1/queues/orders/history"), `"ignored":true`},
		{get("/search?q=1042"), "ignored (done)"},
		{get("/job?queue=orders&kind=order.close&key=1042"), "ignored (done)"},
	} {
		if strings.Count(shown.text, shown.want) != 1 {
			t.Errorf("want %s once in:\n%s", shown.want, shown.text)
		}
	}
	if _, err := s.client.Cancel(t.Context(), full.Ref); err != nil {
		t.Fatal(err)
	}
	if page := get("/job?queue=orders&kind=order.close&key=1042"); !strings.Contains(page, "The job was <strong>cancelled") {
		t.Errorf("the page of the cancelled job:\n%s", page)
	}
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing was received")
	}
	return v
}
