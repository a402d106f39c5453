package browser

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/identity"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web"
	"github.com/dueq-go/dueq/pool"
)

const prefix = "/ops/jobs"

// A shop is a namespace, and its dashboard under a prefix.
type shop struct {
	t      *testing.T
	c      *jobs.Client
	server *httptest.Server
	base   string
	// delay is added to every request, half on its way there and half on its way back.
	delay atomic.Int64
	// changes counts the requests that are not reads.
	changes atomic.Int64
}

func openShop(t *testing.T, url string, cfg web.Config) *shop {
	t.Helper()
	findBrowser(t)
	c := testkit.Open(t, url, jobs.Config{Timeout: 20 * time.Second})
	handler, err := web.New(c, cfg)
	if err != nil {
		t.Fatal(err)
	}
	if *picture != "" {
		handler = renameHost(handler)
	}
	s := &shop{t: t, c: c}
	s.server = httptest.NewServer(s.slowly(http.StripPrefix(prefix, handler)))
	t.Cleanup(s.server.Close)
	s.base = s.server.URL + prefix + "/"
	return s
}

func (s *shop) slowly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			s.changes.Add(1)
			r = r.WithContext(context.WithoutCancel(r.Context())) // what was sent arrives, though the browser has gone on
		}
		half, answer := time.Duration(s.delay.Load()/2), httptest.NewRecorder()
		time.Sleep(half)
		next.ServeHTTP(answer, r)
		time.Sleep(half)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
}

// renameHost keeps the machine's name out of the picture.
func renameHost(next http.Handler) http.Handler {
	host := regexp.MustCompile(`-\d+-\w+$`).ReplaceAllString(identity.New(), "")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte(">"+host+"-"), []byte(">shop-1-")))
	})
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil && s.t.Context().Err() == nil {
		s.t.Error(err)
	}
}

// order returns a job for the order numbered n.
func order(queue, kind string, n int, in time.Duration) jobs.Request {
	return jobs.Request{
		Ref: jobs.Ref{Queue: queue, Kind: kind, Key: strconv.Itoa(n)}, In: in,
		Payload: fmt.Appendf(nil, `{"order":%d,"payment":9007199254740993123,"total":"59.90","items":[{"sku":"MUG-04","count":2}]}`, n),
	}
}

func (s *shop) schedule(requests ...jobs.Request) {
	s.t.Helper()
	_, err := s.c.Schedule(s.t.Context(), requests...)
	s.must(err)
}

// spread schedules n jobs evenly over a time.
func (s *shop) spread(queue, kind string, first, n int, over time.Duration) {
	requests := make([]jobs.Request, n)
	for i := range requests {
		requests[i] = order(queue, kind, first+i, over/time.Duration(n)*time.Duration(i+1))
	}
	s.schedule(requests...)
}

// background runs a loop until the test ends.
func (s *shop) background(loop func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { loop(s.t.Context()) })
	s.t.Cleanup(running.Wait)
}

// work runs a mover, and a pool for the queues. A job's kind decides what becomes of it.
func (s *shop) work(queues ...string) {
	var r jobs.Registry
	for _, queue := range queues {
		r.HandleMatch("*", handle, jobs.Queue(queue))
	}
	s.background(func(ctx context.Context) {
		s.must(pool.Run(ctx, s.c, &r, pool.Config{Concurrency: 20, WithMover: true, DrainTimeout: time.Millisecond, MinBackoff: 5 * time.Minute}))
	})
}

func handle(ctx context.Context, j *jobs.Job[[]byte]) error {
	takes := 80*time.Millisecond + rand.N(120*time.Millisecond)
	switch j.Kind {
	case "refund.issue":
		return jobs.Permanent(errors.New("the gateway answered 402: the card has expired"))
	case "echo.error":
		return jobs.Permanent(errors.New(string(j.Args)))
	case "order.fulfil":
		_, stepErr := jobs.Step(ctx, "charge", func(context.Context) (string, error) { return "ch_3MtwBw", nil })
		jobs.Progress(ctx, 1, 3)
		_, _, err := jobs.DefineSignal[string]("shipped").Wait(ctx, 72*time.Hour)
		return errors.Join(stepErr, err)
	case "report.build":
		takes = time.Hour
	case "webhook.deliver":
		if rand.N(100) == 0 {
			return errors.New("the partner answered 503")
		}
	}
	select {
	case <-time.After(takes):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *shop) awaitQueue(name string, cond func(admin.Queue) bool) {
	s.t.Helper()
	testredis.Eventually(s.t, "the queue "+name, func() bool {
		q, err := admin.New(s.c).Queue(s.t.Context(), name)
		return err == nil && cond(q)
	})
}
