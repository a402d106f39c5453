package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/identity"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func (s *shell) awaitState(kind, key string, state jobs.State) (j view.Job) {
	s.t.Helper()
	testredis.Eventually(s.t, key+" is "+string(state), func() bool { j = s.job(kind, key); return j.State == state })
	return j
}

func TestWorkerAndMover(t *testing.T) {
	s := newShell(t)
	s.needSh()
	s.ok("created", "schedule", "order.close", "--key", "1", "--queue", "a", "--in", "200ms", "--payload", "one")
	s.ok("created", "schedule", "order.ship", "--key", "2", "--queue", "b", "--payload", "two")
	s.ok("created", "schedule", "mail", "--key", "3", "--queue", "b")
	mover := s.start("mover")
	worker := s.start("worker", "--queue", "a", "--queue", "b,a", "--kind", "order.*", "--concurrency", "3",
		"--exec", `echo "$DUEQ_JOB_QUEUE:$(cat)"`, "--log-format", "json")
	for _, text := range []string{`"key":"1"`, `"key":"2"`, "no handler for the kind"} {
		worker.stderr.await(t, text)
	}
	worker.stdout.await(t, "a:one")
	worker.stdout.await(t, "b:two")

	if w := read[[]admin.Worker](s, "worker", "list"); len(w) != 2 || w[1].Queue != "b" || w[1].Concurrency != 3 {
		t.Errorf("workers = %+v", w)
	}
	s.ok("order.*", "worker", "list")
	if w := read[[]admin.Worker](s, "worker", "list")[0]; w.Version != identity.Version() {
		t.Errorf("got version %q, want this build's", w.Version)
	}
	s.ok(identity.Version(), "worker", "list")
	if h := read[view.Findings](s, "job", "find", "1").History; len(h) != 1 || h[0].Outcome != jobs.EventDone || h[0].Start.Before(h[0].Due) {
		t.Errorf("history = %+v", h)
	}
	for _, p := range []*process{worker, mover} {
		p.stop()
		if p.wait() != exitDone {
			t.Errorf("exit %d: %s", p.wait(), &p.stderr)
		}
	}
	for line := range strings.Lines(worker.stderr.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestFailuresEndInDead(t *testing.T) {
	s := newShell(t)
	s.needSh()
	worker := s.start("worker", "--with-mover", "--max-attempts", "2", "--min-backoff", "1ms",
		"--exec", `echo "attempt $DUEQ_JOB_ATTEMPT" >&2; exit "$(cat)"`)
	s.ok("created", "schedule", "k", "--key", "flaky", "--payload", "1")
	s.ok("created", "schedule", "k", "--key", "bad", "--payload", "65")
	if j := s.awaitState("k", "flaky", jobs.Dead); j.Cause != jobs.CauseAttempts || j.Error != "exit status 1: attempt 2" {
		t.Errorf("flaky = %+v", j)
	}
	if j := s.awaitState("k", "bad", jobs.Dead); j.Cause != jobs.CausePermanent || j.Error != "exit status 65: attempt 1" {
		t.Errorf("bad = %+v", j)
	}
	if kinds := read[[]admin.Worker](s, "worker", "list")[0].Kinds; !slices.Equal(kinds, []string{"*"}) {
		t.Errorf("the worker has the kinds %q", kinds)
	}
	worker.stderr.await(t, `level=warning msg="the attempt failed`)
	worker.stop()
	worker.wait()

	s.ok("which was dead", "job", "retry", "k", "bad")
	s.ok("retried 1 job ", "job", "retry", "--all", "--error", "status 1")
	if j := s.job("k", "flaky"); j.State != jobs.Ready || j.Attempts != 0 {
		t.Errorf("after the retry: %+v", j)
	}
}

func TestTimeout(t *testing.T) {
	s := newShell(t)
	s.needSh()
	s.start("worker", "--exec", "exec sleep 60", "--timeout", "50ms")
	s.ok("created", "schedule", "k", "--key", "1", "--max-attempts", "1")
	if j := s.awaitState("k", "1", jobs.Dead); !strings.Contains(j.Error, "timed out after 50ms") {
		t.Errorf("error = %q", j.Error)
	}
}

func TestRunningJobsAndTheSecondSignal(t *testing.T) {
	s := newShell(t)
	s.needSh()
	worker := s.start("worker", "--exec", `echo "started $DUEQ_JOB_KEY"; exec sleep 600`, "--drain-timeout", "1d")
	for _, key := range []string{"1", "2"} {
		s.ok("created", "schedule", "k", "--key", key)
		worker.stdout.await(t, "started "+key)
	}
	s.expect(exitFailed, "give --force", "job", "retry", "k", "1")
	s.ok("told to interrupt", "job", "cancel", "k", "1", "--interrupt")
	testredis.Eventually(t, "the run has ended", func() bool { return strings.Contains(s.ok("", "job", "find", "1"), "failed") })

	worker.stop()
	worker.stderr.await(t, "a second signal")
	s.ok("processing", "job", "show", "k", "2")
	worker.abort()
	if worker.wait() != exitDone {
		t.Errorf("exit %d: %s", worker.wait(), &worker.stderr)
	}
	if j := s.job("k", "2"); j.State != jobs.Ready || j.Attempts != 0 {
		t.Errorf("after the stop: %+v", j)
	}
}

func TestRecover(t *testing.T) {
	s := newShell(t)
	s.ok("no stuck jobs", "recover")
	s.ok("created", "schedule", "k", "--key", "stuck")

	// A worker that claims the job and is never heard of again.
	c, err := jobs.Open(t.Context(), s.env["DUEQ_REDIS"], jobs.Config{Namespace: s.env["DUEQ_NAMESPACE"]})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	member := hidden.Open(c).Store.Queue(jobs.DefaultQueue).Join("gone", 200*time.Millisecond, store.Profile{Concurrency: 1})
	if _, err := member.Exchange(t.Context(), store.ExchangeRequest{Want: 1}); err != nil {
		t.Fatal(err)
	}

	testredis.Eventually(t, "the lease ends", func() bool { return len(read[[]view.Event](s, "recover", "--dry-run")) == 1 })
	s.ok("would recover 1 job", "recover", "--dry-run")
	s.ok("expired", "worker", "list")
	s.ok("recovered 1 job", "recover")
	if j := s.job("k", "stuck"); j.State != jobs.Ready || j.Crashes != 1 {
		t.Errorf("after the recovery: %+v", j)
	}
}

func TestRecoverSparesAWorkerThatOnlyAnOutageKeptFromRenewing(t *testing.T) {
	s := newShell(t)
	s.needSh()
	s.start("worker", "--exec", "exec sleep 600", "--lease", "3s")
	s.ok("created", "schedule", "k", "--key", "live")
	worker, leases := s.awaitState("k", "live", jobs.Processing).Worker, s.env["DUEQ_NAMESPACE"]+":{default}:leases"
	for range 3 { // in case a renewal comes between the two
		testredis.Do(t, leases, "ZADD", leases, 1, worker)
		s.ok("no stuck jobs", "recover")
	}
}

func TestASignalAtStartUpIsACleanStop(t *testing.T) {
	s := newShell(t)
	ctx, signal := context.WithCancel(t.Context())
	signal()
	for _, command := range [][]string{{"mover"}, {"worker", "--exec", "exit 0"}} {
		var out output
		a := &app{stdout: &out, stderr: &out, getenv: func(name string) string { return s.env[name] }}
		if code := a.run(ctx, command); code != exitDone {
			t.Errorf("%s: exit %d: %s", command, code, out.String())
		}
	}
}
