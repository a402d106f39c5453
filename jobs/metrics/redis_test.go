package metrics_test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover"
	"github.com/dueq-go/dueq/mover/relay"
	"github.com/dueq-go/dueq/pool"
)

func TestQueueGauges(t *testing.T) {
	s := newSite(t)
	mail := jobs.Ref{Kind: "mail"}
	s.schedule(jobs.Request{Ref: jobs.Ref{Kind: "bad"}})
	var r jobs.Registry
	r.HandleMatch("bad", func(context.Context, *jobs.Job[[]byte]) error { return jobs.Permanent(nil) })
	r.HandleMatch("mail", func(context.Context, *jobs.Job[[]byte]) error {
		<-t.Context().Done()
		return nil
	})
	s.background(func(ctx context.Context) error { return pool.Run(ctx, s.client, &r, pool.Config{Concurrency: 1}) })
	s.schedule(jobs.Request{Ref: mail})
	s.await(`dueq_queue_jobs{queue="default",state="dead"}`, 1)
	s.await(`dueq_queue_jobs{queue="default",state="processing"}`, 1)
	overdue, later := jobs.Request{Ref: mail, At: time.Now().Add(-time.Hour)}, jobs.Request{Ref: mail, In: time.Hour}
	s.schedule(overdue, overdue, later, later, later, jobs.Request{Ref: jobs.Ref{Queue: `订单 "a\b"`, Kind: "mail"}, In: time.Hour})
	if err := s.client.Pause(t.Context(), ""); err != nil {
		t.Fatal(err)
	}

	got := s.want(samples{
		`dueq_redis_up`:                                               1,
		`dueq_mover_leading`:                                          0,
		`dueq_queue_up{queue="default"}`:                              1,
		`dueq_queue_jobs{queue="default",state="scheduled"}`:          3,
		`dueq_queue_jobs{queue="default",state="ready"}`:              2,
		`dueq_queue_paused{queue="default"}`:                          1,
		`dueq_queue_workers{queue="default"}`:                         1,
		`dueq_queue_outcomes_total{outcome="dead",queue="default"}`:   1,
		`dueq_queue_outcomes_total{outcome="failed",queue="default"}`: 0,
		`dueq_queue_paused{queue="订单 \"a\\b\""}`:                      0,
		`dueq_queue_workers{queue="订单 \"a\\b\""}`:                     0,
		`dueq_queue_oldest_overdue_seconds{queue="订单 \"a\\b\""}`:      0,
	})
	if late := got[`dueq_queue_oldest_overdue_seconds{queue="default"}`]; late < 3500 || late > 7200 {
		t.Errorf("a job due an hour ago is %v s overdue", late)
	}
	testredis.Eventually(t, "the running job has an age", func() bool {
		age := s.scrape()[`dueq_queue_oldest_running_seconds{queue="default"}`]
		return age > 0 && age < 3500
	})
}

func TestABrokenQueueHidesNoOther(t *testing.T) {
	s := newSite(t)
	s.schedule(jobs.Request{Ref: jobs.Ref{Queue: "good", Kind: "mail"}}, jobs.Request{Ref: jobs.Ref{Queue: "broken", Kind: "mail"}})
	key := s.namespace + ":{broken}:jobs"
	testredis.Do(t, key, "SET", key, "not a hash")
	got := s.want(samples{`dueq_redis_up`: 1, `dueq_queue_up{queue="broken"}`: 0, `dueq_queue_jobs{queue="good",state="ready"}`: 1})
	if n := got.count(`dueq_queue_jobs{queue="broken"`); n > 0 {
		t.Errorf("a queue that cannot be read has %d depths", n)
	}
}

func TestARelaysLeadershipIsNotTheMovers(t *testing.T) {
	s := newSite(t)
	s.background(func(ctx context.Context) error {
		return relay.Zset(ctx, s.client, relay.ZsetConfig{Key: s.namespace + ":old", OnEvent: s.Observe})
	})
	s.await("dueq_locks_held", 1)
	s.want(samples{"dueq_mover_leading": 0, "dueq_mover_leading_here": 0})

	other := siteAt(t, testredis.URL(t), s.namespace)
	stop := other.background(func(ctx context.Context) error {
		return mover.Run(ctx, other.client, mover.Config{OnEvent: other.Observe})
	})
	other.await("dueq_mover_leading_here", 1)
	s.want(samples{"dueq_mover_leading": 1, "dueq_mover_leading_here": 0})

	s.background(func(ctx context.Context) error { return mover.Run(ctx, s.client, mover.Config{OnEvent: s.Observe}) })
	stop()
	s.await("dueq_mover_leading_here", 1)
	s.await("dueq_locks_held", 2)
	other.want(samples{"dueq_mover_leading": 1, "dueq_mover_leading_here": 0, "dueq_locks_held": 0})
}

func TestAnOutageFailsReadinessAndNothingElse(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*testing.T, *testredis.Server) (end func()){
		"killed": func(_ *testing.T, s *testredis.Server) func() { s.Kill(); return s.Restart },
		"silent": func(_ *testing.T, s *testredis.Server) func() { s.Freeze(); return s.Thaw },
		"answering pings only": func(t *testing.T, s *testredis.Server) func() {
			s.Do(t, "REPLICAOF", "127.0.0.1", strconv.Itoa(testredis.FreePort(t)))
			return func() { s.Do(t, "REPLICAOF", "NO", "ONE") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testredis.Start(t, "--requirepass", "hunter2", "--replica-serve-stale-data", "no")
			s := siteAt(t, "redis://:hunter2@"+server.Addr(), "shop")
			s.schedule(jobs.Request{Ref: jobs.Ref{Kind: "mail"}})
			s.Observe(jobs.Event{Type: jobs.EventTrimmed, Ref: jobs.Ref{Queue: "default"}, Count: 7})
			ready := func() bool { return s.get("/readyz").Code == http.StatusOK }
			testredis.Eventually(t, "it is ready", ready)

			end := outage(t, server)
			s.wantPage("/healthz", http.StatusOK, "ok")
			if w := s.get("/readyz"); w.Code != http.StatusServiceUnavailable || strings.Contains(w.Body.String(), "hunter2") {
				t.Errorf("/readyz answered %d, %s", w.Code, w.Body)
			}
			got := s.want(samples{"dueq_redis_up": 0, `dueq_trimmed_jobs_total{queue="default"}`: 7})
			if got.count("dueq_queue_")+got.count("dueq_mover_") > 0 {
				t.Errorf("the scrape reports what it cannot know: %v", got)
			}

			end()
			testredis.Eventually(t, "it is ready again", ready)
			s.await("dueq_redis_up", 1)
		})
	}
}
