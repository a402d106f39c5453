package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func run(what jobs.EventType, kind string, late, took time.Duration) jobs.Event {
	due := time.Now()
	return jobs.Event{Type: what, Ref: jobs.Ref{Queue: "q", Kind: kind}, Due: due, Start: due.Add(late), End: due.Add(late + took)}
}

func TestOnlyRunsEnterTheHistograms(t *testing.T) {
	s := newSite(t)
	s.Observe(run(jobs.EventDone, "mail", 2*time.Second, 8*time.Second))
	s.Observe(run(jobs.EventFailed, "mail", -time.Second, time.Second))
	s.Observe(run(jobs.EventPutOff, "mail", time.Hour, time.Hour))
	s.Observe(jobs.Event{Type: jobs.EventRecovered, Ref: jobs.Ref{Queue: "q", Kind: "mail"}, Due: time.Now()})
	s.Observe(run("of a later release", "mail", time.Hour, time.Hour))
	s.want(samples{
		`dueq_job_lateness_seconds_count{queue="q"}`:                     2,
		`dueq_job_lateness_seconds_sum{queue="q"}`:                       2,
		`dueq_job_duration_seconds_sum{kind="mail",queue="q"}`:           9,
		`dueq_outcomes_total{kind="mail",outcome="put_off",queue="q"}`:   1,
		`dueq_outcomes_total{kind="mail",outcome="recovered",queue="q"}`: 1,
	})
}

func TestRetriesAndSnoozesAreLateFromTheirOwnDueTime(t *testing.T) {
	s := newSite(t)
	var r jobs.Registry
	r.OnEvent(s.Observe)
	outcomes := make(chan error, 3)
	outcomes <- jobs.RetryAfter(time.Millisecond, errors.New("down"))
	outcomes <- jobs.Snooze(time.Millisecond)
	outcomes <- nil
	r.HandleMatch("mail", func(context.Context, *jobs.Job[[]byte]) error { return <-outcomes })
	s.schedule(jobs.Request{Ref: jobs.Ref{Kind: "mail"}, At: time.Now().Add(-time.Hour)})
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.client, &r, pool.Config{WithMover: true}) })

	s.await(`dueq_job_lateness_seconds_count{queue="default"}`, 3)
	s.want(samples{
		`dueq_job_lateness_seconds_bucket{queue="default",le="1800"}`:        2,
		`dueq_outcomes_total{kind="mail",outcome="failed",queue="default"}`:  1,
		`dueq_outcomes_total{kind="mail",outcome="snoozed",queue="default"}`: 1,
		`dueq_outcomes_total{kind="mail",outcome="done",queue="default"}`:    1,
	})
}

func TestKindsAreCapped(t *testing.T) {
	s := newSite(t)
	flood := func(what jobs.EventType) {
		var observers sync.WaitGroup
		for i := range 1000 {
			observers.Go(func() { s.Observe(run(what, string(what)+strconv.Itoa(i), 0, 0)) })
		}
		observers.Wait()
	}
	flood(jobs.EventPutOff)
	s.Observe(run(jobs.EventDone, "mail", 0, 0))
	flood(jobs.EventDone)
	s.Observe(run(jobs.EventDone, "mail", 0, 0))
	got := s.want(samples{
		`dueq_outcomes_total{kind="mail",outcome="done",queue="q"}`:       2,
		`dueq_outcomes_total{kind="(other)",outcome="put_off",queue="q"}`: 900,
		`dueq_outcomes_total{kind="(other)",outcome="done",queue="q"}`:    901,
	})
	if n := got.count("dueq_outcomes_total"); n != 202 {
		t.Errorf("want 200 kinds and two outcomes of the others, got %d series", n)
	}
}

func TestNamesThatAreNotUTF8StayApart(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"\xff", "\xfe", `"\xff"`} {
		e := run(jobs.EventDone, name, 0, 0)
		e.Queue = name
		s.Observe(e)
		s.Observe(jobs.Event{Type: jobs.EventTrimmed, Ref: e.Ref, Count: 1})
	}
	got := s.scrape()
	if got.count("dueq_outcomes_total") != 3 || got.count("dueq_trimmed_jobs_total") != 3 {
		t.Errorf("want three series of each, got %v", got)
	}
}

func TestObservingAKnownKindAllocatesNothing(t *testing.T) {
	s, e := siteAt(t, testredis.URL(t), testredis.Namespace(t)), run(jobs.EventDone, "mail", 0, 0)
	if n := testing.AllocsPerRun(1000, func() { s.Observe(e) }); n > 0 {
		t.Errorf("got %v allocations", n)
	}
}

func TestAbandonedHandlersFailLiveness(t *testing.T) {
	s := newSite(t)
	var r jobs.Registry
	r.OnEvent(s.Observe)
	release := make(chan struct{})
	r.HandleMatch("deaf", func(context.Context, *jobs.Job[[]byte]) error {
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return nil
	})
	s.schedule(jobs.Request{Ref: jobs.Ref{Kind: "deaf"}, Settings: jobs.Settings{MaxAttempts: 1}})
	s.wantPage("/healthz", http.StatusOK, "ok")
	s.background(func(ctx context.Context) error {
		return pool.Run(ctx, s.client, &r, pool.Config{Concurrency: 1, Timeout: time.Millisecond})
	})
	testredis.Eventually(t, "it is not live", func() bool { return s.get("/healthz").Code != http.StatusOK })
	// Another pool's health says nothing of this one's.
	s.Observe(jobs.Event{Type: jobs.EventAbandoned, Worker: "other", Count: 2})
	s.Observe(jobs.Event{Type: jobs.EventHealthy, Worker: "other", Count: 2})
	s.want(samples{"dueq_abandoned_handlers": 3})
	s.wantPage("/healthz", http.StatusServiceUnavailable, "restart the worker")

	close(release)
	s.await("dueq_abandoned_handlers", 2)
	s.await(`dueq_outcomes_total{kind="deaf",outcome="done",queue="default"}`, 1)
	testredis.Eventually(t, "it is live again", func() bool { return s.get("/healthz").Code == http.StatusOK })
}
