package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/jobs"
)

func TestAThawedWorkerHasLostItsJobs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far, link := s.proxied()
	keys := []string{"succeeds", "fails", "runs-on"}
	s.schedule("hold", 0, "succeeds")
	s.schedule("hold-then-fail", 0, "fails")
	s.schedule("hold-until-cancelled", 0, "runs-on")
	old := far.worker("-lease", "500ms")
	s.awaitSaid("start", 1, keys...)

	// Cut off first, it is frozen with outcomes that it has yet to send.
	link.Cut()
	s.release(old)
	s.awaitSaid("finish", 1, "succeeds")
	s.must(old.Freeze())
	s.mover("--lease", "1s")
	successor := s.worker("-as", "hold")
	s.awaitSaid("start", 2, keys...)

	link.Heal() // no sooner: a call made just before the freeze could still get through
	s.must(old.Thaw())
	s.awaitSaid("event-lost", 1, keys...)
	s.awaitSaid("cancelled", 1, "runs-on")
	s.stop(old)
	for _, key := range keys {
		if j := s.job(key); !successor.Is(j.Worker) || j.Attempts != 0 {
			t.Errorf("the successor no longer has the job as it was: %+v", j)
		}
	}
	s.wantTotal(jobs.EventDone, 0)
	s.release(successor)
	s.wantRuns(2, keys...)
	s.wantTotal(jobs.EventDone, len(keys))
	s.wantTotal(jobs.EventFailed, 0)
}

// outlast waits until a job has been processing for d, on Redis's clock.
func (s site) outlast(d time.Duration) {
	s.t.Helper()
	s.until("a job has run for "+d.String(), func() bool { return s.queue().OldestRunning.Duration() >= d })
}

func TestAHandlerRunsForFiveLeases(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	s := newSite(t)
	s.awaitLeader(s.mover("--lease", "1s"))
	s.schedule("hold", 0, "long")
	worker := s.worker("-lease", lease.String())
	s.awaitSaid("start", 1, "long")
	s.worker("-as", "finish")
	s.outlast(5 * lease)
	s.release(worker)
	s.wantRuns(1, "long")
}

func TestAWorkerDiesWithoutALease(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far, link := s.proxied()
	keys := numbered("job", 5)
	s.schedule("hold", 0, keys...)
	victim := far.worker("-lease", "2s")
	s.awaitSaid("start", 1, keys...)
	link.Cut() // or it would renew the lease
	if s.number("DEL", key("leases")) != 1 {
		t.Fatal("the worker had no lease")
	}
	victim.Kill()

	s.mover("--lease", "1s")
	s.worker("-as", "finish")
	s.wantRuns(2, keys...)
	s.wantNoJobData()
}

func TestAHandlerIgnoresItsContext(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.schedule("ignore-context", 0, "deaf")
	s.schedule("finish", 0, "next")
	worker := s.worker("-concurrency", "1", "-timeout", "200ms", "-drain-timeout", "100ms", "-with-mover")
	s.awaitSaid("finish", 1, "next")
	s.awaitSaid("event-abandoned", 1, "deaf")
	s.await(worker, "a whole timeout over")
	s.worker("-as", "finish", "-with-mover")
	if j := s.job("deaf"); j.State != jobs.Processing || j.Attempts != 0 || !worker.Is(j.Worker) {
		t.Errorf("want the job still with its handler, got %+v", j)
	}
	s.stop(worker)
	s.awaitSaid("finish", 1, "deaf")
}

func TestAJobExitsItsProcess(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	healthy := numbered("healthy", 50)
	s.schedule("slow", 0, healthy[:5]...)
	s.schedule("exit", 0, "poison")
	s.schedule("slow", 0, healthy[5:]...)
	s.mover("--lease", "500ms")

	exits := 0
	for !s.drained() {
		worker := s.worker("-lease", "1s")
		s.until("the worker exits or the queue has drained", func() bool { return !worker.Running() || s.drained() })
		if !worker.Running() {
			exits++
		}
	}
	if j := s.job("poison"); j.Cause != jobs.CauseCrashes || j.Error == "" || exits == 0 || exits > j.Crashes {
		t.Errorf("after %d exits the job is %+v", exits, j)
	}
	s.awaitSaid("finish", 1, healthy...)
	s.wantTotal(jobs.EventDone, len(healthy))
	s.wantTotal(jobs.EventDead, 1)
}

func TestOnlyTheNewerWorkerKnowsAKind(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	since := time.Now()
	s.submit(jobs.Request{Ref: jobs.Ref{Kind: "novel", Key: "job"}, Settings: jobs.Settings{MaxAttempts: 1}})
	s.worker("-kinds", kind, "-with-mover")
	s.awaitSaid("event-put_off", 5, "job")
	s.worker()
	s.wantRuns(1, "job")
	if n, took := s.queue().Totals[jobs.EventPutOff], time.Since(since); n > 1+int64(took/(50*time.Millisecond)) {
		t.Errorf("the job was put off %d times in %v", n, took)
	}
}

func TestRecoverByHand(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"client", "command"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			// recovered returns those of the jobs that a recovery names.
			recovered := func(dryRun bool) (named []string) {
				if by == "command" {
					args, summary := []string{"recover"}, "recovered 2 jobs"
					if dryRun {
						args, summary = append(args, "--dry-run"), "would recover 2 jobs"
					}
					out := s.run(args...)
					return slices.DeleteFunc([]string{"alive", "stuck-1", "stuck-2"}, func(key string) bool {
						return !strings.Contains(out, key) || !strings.Contains(out, summary)
					})
				}
				events, err := admin.New(s.client).Recover(s.ctx, dryRun)
				s.must(err)
				for _, e := range events {
					named = append(named, e.Key)
				}
				return slices.Sorted(slices.Values(named))
			}

			s.schedule("hold", 0, "alive")
			s.worker("-concurrency", "1")
			s.awaitSaid("start", 1, "alive")
			stuck := []string{"stuck-1", "stuck-2"}
			s.schedule("hold", 0, stuck...)
			victim := s.worker("-lease", "200ms")
			s.awaitSaid("start", 1, stuck...)
			victim.Kill()
			s.until("the lease is over", func() bool { return s.queue().Workers == 1 })

			if got, q := recovered(true), s.queue(); !slices.Equal(got, stuck) || q.Processing != 3 {
				t.Fatalf("a dry run named %q and left %+v", got, q)
			}
			if got, q := recovered(false), s.queue(); !slices.Equal(got, stuck) || q.Processing != 1 || q.Ready != 2 {
				t.Fatalf("the recovery named %q and left %+v", got, q)
			}
			if got := recovered(false); len(got) > 0 {
				t.Errorf("a second recovery named %q", got)
			}
			s.wantTotal(jobs.EventRecovered, len(stuck))
			s.worker("-as", "finish")
			s.awaitSaid("finish", 1, stuck...)
		})
	}
}
