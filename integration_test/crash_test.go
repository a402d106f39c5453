package integration

import (
	"testing"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

func TestAKilledWorkerLosesNothing(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	keys := orderKeys(0, 20)
	d.schedule(0, keys...)
	victim := d.start("worker", "--exec", hold, "--concurrency", "5", "--lease", "1s")
	d.awaitHeld(5)
	victim.Kill()

	d.start("mover")
	d.start("worker", "--exec", finish)
	d.until("all jobs are done", d.drained)
	d.wantFinished(keys...)
	d.wantTotal(jobs.EventRecovered, 5)
	d.wantTotal(jobs.EventFailed, 0)
}

func TestAKilledLeaderIsReplaced(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	first := d.start("mover", "--lease", "1s")
	d.leader(first)
	second := d.start("mover", "--lease", "1s")
	d.start("worker", "--exec", finish)
	d.schedule(50*time.Millisecond, "before")
	d.until("the first job is done", d.drained)

	if d.leader(first, second) == second { // after a stall
		first, second = second, first
	}
	first.Kill()
	d.schedule(50*time.Millisecond, "after")
	d.leader(second)
	d.until("the second job is done", d.drained)
	d.wantFinished("before", "after")
}

func TestAFrozenLeaderIsReplacedAndComesBack(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	first := d.start("mover", "--lease", "1s")
	d.leader(first)
	d.must(first.Freeze())
	second := d.start("mover", "--lease", "1s")
	d.leader(second)

	d.start("worker", "--exec", finish)
	keys := orderKeys(0, 50)
	d.scheduleOver(500*time.Millisecond, keys, map[string]time.Time{})
	d.must(first.Thaw()) // for a moment both may believe that they lead
	d.until("all jobs are done", d.drained)
	d.wantFinished(keys...)

	d.must(second.Stop(d.ctx))
	d.leader(first)
}
