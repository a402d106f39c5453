package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

func TestSIGTERMAsAJobArrives(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var keys []string
	for caught := 0; caught < 3; {
		worker := s.worker()
		s.wantRuns(1, keys...)
		s.awaitBlockingPop()
		// Frozen, it gets the popped ticket and the signal in the same instant.
		s.must(worker.Freeze())
		keys = append(keys, fmt.Sprint("job-", len(keys)))
		s.schedule("finish", 0, keys[len(keys)-1])
		caught += s.number("LLEN", key("processing"))
		s.must(worker.Terminate())
		s.must(worker.Thaw())
		s.wantExit(worker)
		if q := s.queue(); q.Processing != 0 || q.Ready+int(q.Totals[jobs.EventDone]) != len(keys) {
			t.Fatalf("want %d jobs ready or done, got %+v", len(keys), q)
		}
	}
	s.worker()
	s.wantRuns(1, keys...)
	s.wantNoJobData()
}

func TestSIGTERMAsHandlersFailAtTheDeadline(t *testing.T) {
	t.Parallel()
	const drain = 300 * time.Millisecond
	s := newSite(t)
	keys := numbered("job", 40)
	s.schedule("hold-then-fail", 0, keys[:20]...)
	s.schedule("hold-until-cancelled", 0, keys[20:]...)
	worker := s.worker("-concurrency", "40", "-drain-timeout", drain.String())
	s.awaitSaid("start", 1, keys...)
	s.must(worker.Terminate())
	time.Sleep(drain)
	_ = worker.Signal(releaseSignal) // races with the deadline, and may find the worker gone
	s.wantExit(worker)

	s.awaitSaid("cancelled", 1, keys[20:]...)
	q := s.queue()
	if q.Scheduled+q.Ready != len(keys) || int(q.Totals[jobs.EventFailed]+q.Totals[jobs.EventReleased]) != len(keys) {
		t.Fatalf("want each job waiting after one outcome, got %+v", q)
	}
	s.worker("-as", "finish", "-with-mover")
	s.wantRuns(2, keys...)
	s.wantNoJobData()
}

func TestSIGTERMWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"killed", "frozen"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, durable...)
			keys := []string{"finishes", "runs-on"}
			s.schedule("hold", 0, "finishes")
			s.schedule("hold-until-cancelled", 0, "runs-on")
			worker := s.worker("-lease", "1s", "-drain-timeout", "200ms")
			s.awaitSaid("start", 1, keys...)
			mover := s.mover()
			s.awaitLeader(mover)

			if fault == "killed" {
				s.redis.Kill()
			} else {
				s.redis.Freeze()
			}
			s.release(worker)
			s.awaitSaid("finish", 1, "finishes")
			s.must(mover.Terminate())
			s.stop(worker)
			s.wantExit(mover)
			s.await(worker, "stopping without having told Redis")

			s.redis.Restart()
			if q := s.queue(); q.Processing != len(keys) {
				t.Fatalf("want both jobs processing, got %+v", q)
			}
			s.worker("-as", "finish", "-with-mover")
			s.awaitSaid("start", 2, keys...)
			s.wantRuns(2, keys...)
			s.wantNoJobData()
		})
	}
}
