package faults

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/jobs"
)

func TestDamagedJobsLieAheadOfGoodOnes(t *testing.T) {
	t.Parallel()
	const garbage = "\xffnot a record"
	for _, state := range []jobs.State{jobs.Scheduled, jobs.Ready, jobs.Processing, jobs.Dead} {
		t.Run(string(state), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			good := numbered("good", 100)
			all := append([]string{"unreadable", "missing"}, good...)
			switch state {
			case jobs.Scheduled:
				s.schedule("finish", time.Millisecond, all...)
			case jobs.Ready:
				s.schedule("finish", 0, all...)
			case jobs.Processing, jobs.Dead:
				s.schedule(map[jobs.State]string{jobs.Processing: "hold", jobs.Dead: "die"}[state], 0, all...)
				first := s.worker("-concurrency", "200", "-lease", "500ms")
				s.awaitSaid("start", 1, all...)
				s.until("all are "+string(state), func() bool { return state == jobs.Processing || s.drained() })
				first.Kill()
				*s.workers = nil
			}
			if a, b := s.job("unreadable").State, s.job("missing").State; a != state || b != state {
				t.Fatalf("the jobs to damage are %s and %s", a, b)
			}
			if s.number("HSET", key("jobs"), kind+"\tunreadable", garbage) != 0 || s.number("HDEL", key("jobs"), kind+"\tmissing") != 1 {
				t.Fatal("the records were not where they were looked for")
			}

			died := s.queue().Dead
			if state == jobs.Dead {
				if n, err := s.client.RetryAll(s.ctx, jobs.Filter{}); n != len(good) || err != nil {
					t.Fatalf("retried %d jobs: %v", n, err)
				}
			}
			mover := s.mover("--lease", "500ms")
			s.worker("-as", "finish")
			s.wantRuns(1, good...)
			s.until("only the unreadable record is left, and dead", func() bool {
				return s.job("unreadable").State == jobs.Dead && s.queue().Dead == 1
			})
			if j := s.job("unreadable"); j.Cause != jobs.CauseUnreadable || string(j.Payload) != garbage {
				t.Errorf("the unreadable record was not set aside whole: %+v", j)
			}
			s.wantTotal(jobs.EventDead, died+1)

			s.stop(mover)
			s.mover("--keep-dead-for", "1ms")
			s.until("the dead are trimmed", func() bool { return s.queue().Dead == 0 })
			s.wantNoJobData()
		})
	}
}

func TestAKeyHasTheWrongType(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// Each is a queue, in which the key of that name is broken.
	broken := []string{
		"jobs", "payloads", "kinds", "scheduled", "ready", "suspects", "processing",
		"running", "detached", "dead", "pools", "leases", "history", "meta",
	}
	var accepted []string
	schedule := func(queue, name string, in time.Duration) error {
		r := jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: kind, Key: queue + "-" + name}, In: in}
		_, err := s.client.Schedule(s.ctx, r)
		if err == nil {
			accepted = append(accepted, r.Key)
		}
		return err
	}
	for _, name := range broken {
		s.must(schedule(name, "ready", 0))
		s.must(schedule(name, "scheduled", time.Millisecond))
		if s.number("EXISTS", keyOf(name, name)) == 1 {
			s.redis.Do(t, "RENAME", keyOf(name, name), "saved:"+name)
		}
		s.redis.Do(t, "SET", keyOf(name, name), "a stranger's")
	}

	worker := s.worker("-with-mover", "-queues", strings.Join(broken, ",")+","+jobs.DefaultQueue)
	for _, name := range broken {
		complaint := keyOf(name, name) + " is a string"
		s.await(worker, complaint)
		if _, err := admin.New(s.client).Queue(s.ctx, name); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("reading the queue %s: %v", name, err)
		}
		err := schedule(name, "meanwhile", time.Millisecond)
		if err != nil && (!errors.Is(err, jobs.ErrNotStored) || !strings.Contains(err.Error(), complaint)) {
			t.Errorf("scheduling in the queue %s: %v", name, err)
		}
	}
	s.must(schedule(jobs.DefaultQueue, "healthy", time.Millisecond))
	s.awaitSaid("finish", 1, jobs.DefaultQueue+"-healthy")

	for _, name := range broken {
		if s.number("STRLEN", keyOf(name, name)) == 0 {
			t.Errorf("the stranger's key %s was deleted", name)
		}
		if s.number("EXISTS", "saved:"+name) == 1 {
			s.redis.Do(t, "RENAME", "saved:"+name, keyOf(name, name))
		} else {
			s.redis.Do(t, "DEL", keyOf(name, name))
		}
	}
	s.wantRuns(1, accepted...)
}

func TestEveryBulkPathTakes20000Jobs(t *testing.T) {
	t.Parallel()
	const n = 20_000
	s := newSite(t)
	keys := numbered("job", n)
	s.schedule("die", time.Millisecond, keys...)
	mover := s.mover()
	s.until("all are moved", func() bool { return s.queue().Ready == n })
	s.stop(mover)

	// A pool that claims them all and is never heard of again. A process would
	// need a goroutine for each, which the race detector makes too costly.
	member := hidden.Open(s.client).Store.Queue(jobs.DefaultQueue).Join("gone", time.Millisecond, store.Profile{Concurrency: n})
	for claimed := 0; claimed < n; {
		e, err := member.Exchange(s.ctx, store.ExchangeRequest{Want: n})
		s.must(err)
		claimed += len(e.Claimed)
	}
	mover = s.mover()
	s.until("all are recovered", func() bool { return s.queue().Ready == n })
	s.wantTotal(jobs.EventRecovered, n)

	failAll := func() {
		worker := s.worker("-concurrency", "200")
		s.until("all are dead", func() bool { return s.queue().Dead == n })
		s.stop(worker)
	}
	failAll()
	if retried, err := s.client.RetryAll(s.ctx, jobs.Filter{}); retried != n || err != nil {
		t.Fatalf("retried %d jobs: %v", retried, err)
	}
	failAll()
	s.stop(mover)
	if log := mover.Stderr.String(); strings.Contains(log, "cannot") {
		t.Errorf("the mover failed:\n%s", log)
	}
	s.mover("--keep-dead-for", "1ms")
	s.until("all are trimmed", func() bool { return s.queue().Dead == 0 })
	s.wantTotal(jobs.EventTrimmed, n)
	s.wantNoJobData()

	s.schedule("finish", 0, keys[:n/2]...)
	s.schedule("finish", time.Hour, keys[n/2:]...)
	if purged, err := s.client.CancelAll(s.ctx, jobs.Filter{}); purged != n || err != nil {
		t.Fatalf("purged %d jobs: %v", purged, err)
	}
	s.wantNoJobData()
}

func TestTheListOfQueuesIsLost(t *testing.T) {
	t.Parallel()
	const list = namespace + ":queues"
	for _, witness := range []string{"client", "pool", "mover"} {
		t.Run(witness, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.schedule("finish", time.Millisecond, "job")
			switch witness {
			case "pool":
				s.worker("-lease", "4s")
				s.awaitBlockingPop()
			case "mover":
				s.mover()
				s.until("the mover knows the queue", func() bool { return s.queue().Ready == 1 })
			}
			if s.number("DEL", list) != 1 {
				t.Fatal("there was no list")
			}
			s.until("the queue is listed again", func() bool {
				if witness == "client" {
					s.schedule("finish", time.Millisecond, "job")
				}
				names, err := redis.Strings(s.redis.Do(t, "SMEMBERS", list), nil)
				s.must(err)
				return slices.Contains(names, jobs.DefaultQueue)
			})
			s.worker("-with-mover")
			s.wantRuns(1, "job")
		})
	}
}

func TestACancelledReadyJobIsScheduledForLater(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.schedule("finish", 0, "job", "behind")
	s.run("job", "cancel", kind, "job")
	s.run("schedule", kind, "--key", "job", "--in", "1h")
	if n := s.number("LLEN", key("ready")); n != 2 {
		t.Fatalf("ready has %d tickets, want the stale one and another", n)
	}
	worker := s.worker("-with-mover", "-concurrency", "1")
	s.awaitSaid("finish", 1, "behind")
	s.stop(worker)
	if j := s.job("job"); s.said("start")["job"] != 0 || j.State != jobs.Scheduled || j.Due.Sub(s.queue().Now) < 50*time.Minute {
		t.Errorf("the job did not wait for its hour: %+v", j)
	}
}

// A command that the user may not run is a real way for a script to fail half way.
func TestAScriptFailsHalfWayUnderAMoverThatHasLongBeenLeading(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	mover := s.mover()
	s.worker("-as", "finish")
	s.schedule("finish", 0, "first")
	s.wantRuns(1, "first")

	s.redis.Do(t, "ACL", "SETUSER", "default", "-lpush")
	keys := numbered("job", 50)
	var requests []jobs.Request
	for _, key := range keys {
		requests = append(requests, jobs.Request{Ref: jobs.Ref{Kind: kind, Key: key}, Settings: jobs.Settings{Tags: []string{"t"}}})
	}
	if _, err := s.client.Schedule(s.ctx, requests...); !errors.Is(err, jobs.ErrOutcomeUnknown) {
		t.Errorf("got %v, want that the outcome is unknown", err)
	}
	s.redis.Do(t, "ACL", "SETUSER", "default", "+lpush")
	s.wantRuns(1, append(keys, "first")...)
	s.await(mover, "stranded=50")
	s.wantTotal(jobs.EventMended, 50)
}
