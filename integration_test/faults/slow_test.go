package faults

import (
	"bytes"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/jobs"
)

// setCrons stores n recurring jobs in a queue that no worker serves.
func (s site) setCrons(queue string, n int, cron jobs.Cron) {
	s.t.Helper()
	var setters sync.WaitGroup
	for _, name := range numbered("cron", n) {
		setters.Go(func() {
			cron := cron
			cron.Name = name
			if _, err := s.client.SetCron(s.ctx, cron, jobs.Request{Ref: jobs.Ref{Queue: queue, Kind: "tick"}}); err != nil {
				s.t.Error(err)
			}
		})
	}
	setters.Wait()
}

func TestABusyMoverFarFromRedisStillRecovers(t *testing.T) {
	t.Parallel()
	for name, load := range map[string]func(site){
		"many crons":       func(s site) { s.setCrons(jobs.DefaultQueue, 150, jobs.Cron{Spec: "*/2 * * * * *"}) },
		"many idle queues": func(s site) { s.must(hidden.Open(s.client).Store.Register(s.ctx, numbered("idle", 2000))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			far, link := s.proxied()
			link.Delay(20 * time.Millisecond)
			s.schedule("hold", 0, "job")
			worker := s.worker("-lease", "4s", "-concurrency", "1")
			s.awaitSaid("start", 1, "job")
			load(s)
			s.awaitLeader(far.mover())
			worker.Kill()
			s.until("the job is recovered", func() bool { return s.queue().Totals[jobs.EventRecovered] == 1 })
		})
	}
}

// A client has 32 connections, and 50 routine sweeps fall due every second.
func TestSlowSweepsLeaveConnectionsForMoves(t *testing.T) {
	t.Parallel()
	const keepDead = "987654" // which only a sweep is told
	s := newSite(t)
	s.must(hidden.Open(s.client).Store.Register(s.ctx, numbered("idle", 2000)))
	far, link := s.proxied()
	var held, finished atomic.Int64
	var tookAll atomic.Bool
	link.Filter(func(piece []byte) bool {
		if bytes.Contains(piece, []byte(keepDead)) {
			if held.Add(1) >= 32 {
				tookAll.Store(true)
			}
			time.Sleep(time.Second)
			held.Add(-1)
			finished.Add(1)
		}
		return true
	})
	far.mover("--keep-dead", keepDead)
	s.until("the sweeps have fallen behind", func() bool { return finished.Load() >= 60 })
	s.schedule("finish", time.Millisecond, "job")
	s.until("the job is moved", func() bool { return s.queue().Ready == 1 })
	if tookAll.Load() {
		t.Error("sweeps took every connection")
	}
}

func TestAMoversOwnBacklogMissesNoTick(t *testing.T) {
	t.Parallel()
	const n = 1500
	s := newSite(t)
	s.setCrons("ticks", n, jobs.Cron{Spec: "@yearly", SkipMissed: true})
	far, link := s.proxied()
	mover := far.mover("--lease", "1500ms") // so a tick that is 3.5 s late could pass for missed
	s.awaitLeader(mover)
	s.schedule("finish", time.Millisecond, "proof")
	s.until("the mover works", func() bool { return s.queue().Ready == 1 })

	link.Delay(20 * time.Millisecond)
	link.Throttle(100 << 10)
	tick := s.queue().Now.Truncate(time.Second)
	args := []any{keyOf("ticks", "ticks")}
	for _, name := range numbered("cron", n) {
		args = append(args, tick.UnixMilli(), name)
	}
	s.redis.Do(t, "ZADD", args...)
	s.until("every tick has passed", func() bool { return s.number("ZCOUNT", keyOf("ticks", "ticks"), "-inf", tick.UnixMilli()) == 0 })
	if fired := s.number("HLEN", keyOf("ticks", "jobs")); fired != n || strings.Contains(mover.Stderr.String(), "no mover ran") {
		t.Errorf("%d of %d ticks fired", fired, n)
	}
}

func TestLargePayloadsOnASlowLinkRunOnce(t *testing.T) {
	t.Parallel()
	const n, lease = 40, 2 * time.Second // the payloads take longer than that to arrive
	s := newSite(t)
	keys := numbered("large", n)
	for _, key := range keys {
		s.submit(jobs.Request{Ref: ref(key), Payload: bytes.Repeat([]byte("x"), 1<<20)})
	}
	mover := s.mover()
	s.awaitLeader(mover)
	for range 2 {
		far, link := s.proxied()
		link.Throttle(3 << 19)
		far.worker("-as", "finish", "-concurrency", "200", "-lease", lease.String())
	}
	most := 0
	s.until("all have run", func() bool {
		most = max(most, s.queue().Processing)
		return s.drained()
	})
	s.wantRuns(1, keys...)
	s.wantTotal(jobs.EventRecovered, 0)
	// Each pool has at most two claims of 4 MiB that wait, and one that it has just run.
	if most > 2*3*4 {
		t.Errorf("%d jobs of 1 MiB were claimed at once", most)
	}
}

func TestAPoolThatSendsALargeOutcomeKeepsItsLease(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.awaitLeader(s.mover("--lease", "600ms"))
	far, link := s.proxied()
	s.schedule("hold", 0, "held")
	worker := far.worker("-lease", "1s")
	s.awaitSaid("start", 1, "held")

	link.Throttle(400 << 10) // the successor's megabyte takes two and a half leases
	s.schedule("again-large", 0, "large")
	s.awaitSaid("event-again", 1, "large")
	s.wantTotal(jobs.EventRecovered, 0)
	if text := worker.Stdout.String(); strings.Contains(text, "event-lost") {
		t.Errorf("the worker lost a job:\n%s", text)
	}
}
