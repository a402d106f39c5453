package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

func TestMoversAreKilledWhileJobsFallDue(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 10, 5000
	s := newSite(t)
	slow, link := s.proxied()
	link.Delay(50 * time.Millisecond) // so that a kill finds a move under way
	s.worker("-concurrency", "200")

	var all []string
	interrupted := 0
	for round := range rounds {
		keys := numbered(fmt.Sprint(round), perRound)
		all = append(all, keys...)
		s.schedule("finish", 50*time.Millisecond, keys...)
		before := s.number("ZCARD", key("scheduled"))
		mover := slow.mover("--lease", "300ms")
		s.until("the mover moves", func() bool { return s.number("ZCARD", key("scheduled")) < before })
		mover.Kill()
		if s.number("ZCARD", key("scheduled")) > 0 {
			interrupted++
		}
	}
	if interrupted < rounds/2 {
		t.Errorf("only %d of %d movers were killed with work left", interrupted, rounds)
	}
	s.mover()
	s.wantRuns(1, all...)
	s.wantTotal(jobs.EventDone, len(all))
	s.wantNoJobData()
}

func TestAThawedLeaderLeavesTheNewLockAlone(t *testing.T) {
	t.Parallel()
	for name, stopAtOnce := range map[string]bool{"it renews": false, "it releases": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.worker()
			old := s.mover("--lease", "500ms")
			s.awaitLeader(old)
			s.await(old, "leading")
			s.must(old.Freeze())
			successor := s.mover("--lease", "1h")
			s.awaitLeader(successor)

			// With the successor frozen in turn, nothing would mend a damaged lock.
			s.must(successor.Freeze())
			keys := numbered("job", 500)
			s.schedule("finish", time.Millisecond, keys...)
			if stopAtOnce {
				s.must(old.Terminate())
			}
			s.must(old.Thaw())
			s.await(old, "no longer leading")
			if stopAtOnce {
				s.wantExit(old)
			}
			if left := time.Duration(s.number("PTTL", namespace+":leader")) * time.Millisecond; !s.leads(successor) || left < 30*time.Minute {
				t.Errorf("the successor's lock was touched: it has %v left", left)
			}
			s.must(successor.Thaw())
			s.wantRuns(1, keys...)
		})
	}
}

func TestALeaderThatCannotMoveStepsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.schedule("finish", time.Millisecond, "job")
	s.worker()
	lame := s.restricted("+@all", "&*", "~"+namespace+":leader", "~"+namespace+":queues").mover("--lease", "1s")
	s.await(lame, "cannot move the queue")
	s.mover("--lease", "1s")
	s.await(lame, "stepping down")
	s.wantRuns(1, "job")
}
