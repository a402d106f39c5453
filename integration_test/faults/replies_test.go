package faults

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
)

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s site) awaitDrop(dropped <-chan struct{}) {
	s.t.Helper()
	s.until("the reply is dropped", func() bool { return closed(dropped) })
}

func TestTheReplyToABlockingPopIsLost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far, link := s.proxied()
	dropped := link.DropReply(proxy.Has("BRPOPLPUSH"), proxy.Has("popped"))
	far.worker()
	var keys []string
	for !closed(dropped) { // a job that comes between two pops is claimed without one
		s.awaitBlockingPop()
		keys = append(keys, fmt.Sprint("popped-", len(keys)))
		s.schedule("finish", 0, keys[len(keys)-1])
		s.wantRuns(1, keys...)
	}
	s.wantNoJobData()
}

func TestTheReplyToAClaimIsLost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far, link := s.proxied()
	dropped := link.DropReply(proxy.Has("EVAL"), proxy.Has("claimed"))
	keys := numbered("claimed", 5)
	s.schedule("finish", 0, keys...)
	far.worker()
	s.awaitDrop(dropped)
	s.wantRuns(1, keys...)
	s.wantTotal(jobs.EventReleased, len(keys))
	s.wantNoJobData()
}

func TestTheReplyToAScheduleIsLost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far, link := s.proxied()
	dropped := link.DropReply(proxy.Has("EVAL", "delayed"), proxy.Has())
	receipts, err := far.open().Schedule(s.ctx, jobs.Request{Ref: ref("delayed"), In: time.Hour})
	s.must(err)
	s.awaitDrop(dropped)
	if r := receipts[0]; r.Status != jobs.Created || !r.Due.Equal(s.job("delayed").Due) {
		t.Errorf("the receipt is %+v, and the job %+v", r, s.job("delayed"))
	}
	if q := s.queue(); q.Scheduled != 1 || q.Ready != 0 {
		t.Errorf("want one job scheduled, got %+v", q)
	}
}

func TestAScheduleIsNotRepeatedOnceItsCallerHasLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far, link := s.proxied()
	client := far.open()
	schedule := func(key string, within time.Duration) error {
		ctx, cancel := context.WithTimeout(s.ctx, within)
		defer cancel()
		_, err := client.Schedule(ctx, jobs.Request{Ref: ref(key), In: time.Hour})
		return err
	}
	s.must(schedule("first", promptly))
	link.Cut()

	// Two calls take the places in flight, so that the next two share a batch.
	var callers sync.WaitGroup
	for _, key := range numbered("ahead", 2) {
		callers.Go(func() { _ = schedule(key, 500*time.Millisecond) })
	}
	time.Sleep(100 * time.Millisecond)
	var patient error
	callers.Go(func() { patient = schedule("patient", promptly) })
	hasty := schedule("hasty", time.Second)
	// An attempt that was under way as the caller left may still arrive. It is over once the one after it has begun.
	begun := link.Accepted()
	testredis.Eventually(t, "the patient caller tries again", func() bool { return link.Accepted() >= begun+2 })
	link.Heal()
	callers.Wait()

	s.must(patient)
	if _, found, err := s.client.Get(s.ctx, ref("hasty")); hasty == nil || found || err != nil {
		t.Errorf("the caller was told %v; its job is found: %t, %v", hasty, found, err)
	}
}

func TestTheReplyToAnOutcomeIsLost(t *testing.T) {
	t.Parallel()
	for part, failures := range map[string]int{"finish": 0, "fail-once": 1} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			far, link := s.proxied()
			// The first request of a worker that names a job is its acknowledgement.
			dropped := link.DropReply(proxy.Has("EVAL", "acknowledged"), proxy.Has())
			s.schedule(part, 0, "acknowledged")
			s.mover()
			worker := far.worker()
			s.awaitDrop(dropped)
			s.until("the job is done", s.drained)
			s.stop(worker)

			s.wantRuns(1+failures, "acknowledged")
			s.wantTotal(jobs.EventDone, 1)
			s.wantTotal(jobs.EventFailed, failures)
			for word, want := range map[string]int{"event-done": 1, "event-failed": failures, "event-lost": 0} {
				if got := s.said(word)["acknowledged"]; got != want {
					t.Errorf("the hook heard %s %d times, want %d", word, got, want)
				}
			}
			s.wantNoJobData()
		})
	}
}

func TestConnectionsGoSilent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far, link := s.proxied()
	worker, mover := far.worker(), far.mover()
	s.schedule("finish", time.Millisecond, "before")
	s.wantRuns(1, "before")
	s.awaitBlockingPop()

	link.Silence()
	link.Heal() // the connections that were open stay silent
	since := time.Now()
	s.schedule("finish", time.Millisecond, "after")
	s.wantRuns(1, "before", "after")
	if took := time.Since(since); took > promptly {
		t.Errorf("work resumed after %v", took)
	}
	s.await(worker, "timeout")
	s.await(mover, "timeout")
}
