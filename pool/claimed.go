package pool

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/pool/internal/run"
)

// A claimedJob is a job that the pool has claimed, with the feeder's state for it.
type claimedJob struct {
	*run.Run
	claim    *claim // nil if no handler runs
	finished bool   // it waits to be acknowledged
	lost     bool   // its handler still runs, but the pool has lost the job
	inDoubt  bool   // an acknowledgement was sent and not answered
	isHung   bool   // its handler has run for twice its timeout
	// leftItsWorker is set by whichever comes first: the handler's return, or replaceWorker.
	leftItsWorker atomic.Bool
}

// A claim is the set of jobs that one exchange started. They are cheapest to acknowledge together.
type claim struct {
	feeder      *feeder
	size        int
	uncollected int          // jobs still running, as far as the feeder knows
	inHandlers  atomic.Int64 // jobs still running, as counted by the workers
}

// claimedJobs are the jobs that the pool has claimed from one queue.
//
// Invariant: a claimed job is in loads until it has its payload, and then in byTicket until
// Redis has answered its acknowledgement. Only a reconciliation moves it to lost instead.
type claimedJobs struct {
	byTicket   map[record.Ticket]*claimedJob
	lost       []*claimedJob // still running, but no longer the pool's
	loads      []*load       // waiting for their payloads
	loaded     chan struct{} // signalled when loads[0] has ended
	hasSuspect bool          // one of the claimed jobs has crashed twice or more

	// finished are the jobs in byTicket that wait to be acknowledged. The fields below describe the
	// finished jobs.
	finished      []*claimedJob
	finishedAt    time.Time // when the first of them finished
	allPlainDone  bool      // every finished job is a plain job that succeeded, and nobody awaits its result
	inEndedClaims int       // how many belong to claims with no job left running
}

func newClaimedJobs() claimedJobs {
	return claimedJobs{byTicket: map[record.Ticket]*claimedJob{}, loaded: newSignal()}
}

func (c *claimedJobs) add(r *run.Run) *claimedJob {
	j := &claimedJob{Run: r}
	c.byTicket[r.Job.Ticket] = j
	return j
}

// finish queues a job to be acknowledged.
func (c *claimedJobs) finish(j *claimedJob) {
	j.finished = true
	if len(c.finished) == 0 {
		c.finishedAt, c.allPlainDone = time.Now(), true
	}
	c.allPlainDone = c.allPlainDone && j.Ack.Outcome == record.Done && j.Ack.KeepResult == 0 && j.Job.Format() == record.PlainFormat
	c.finished = append(c.finished, j)
}

// finishUnstarted queues the acknowledgement of a job that was never given to a handler.
func (c *claimedJobs) finishUnstarted(r *run.Run) { c.finish(c.add(r)) }

// takeFinished returns the first n finished jobs, for an exchange.
func (c *claimedJobs) takeFinished(n int) []*claimedJob {
	taken := c.finished[:n:n]
	c.finished, c.inEndedClaims = c.finished[n:], 0
	return taken
}

// putBack undoes takeFinished, for jobs whose acknowledgement is to be sent again.
func (c *claimedJobs) putBack(jobs []*claimedJob, taken time.Time) {
	if len(jobs) > 0 {
		c.finished, c.finishedAt, c.allPlainDone = append(jobs, c.finished...), taken, false
	}
}

// endedClaimsFirst moves to the front the finished jobs whose claim has no job left running, and
// returns how many.
func (c *claimedJobs) endedClaimsFirst() (n int) {
	for i, j := range c.finished {
		if j.claim == nil || j.claim.uncollected == 0 {
			c.finished[n], c.finished[i] = j, c.finished[n]
			n++
		}
	}
	return n
}

// running returns the jobs whose handler is still running, as far as the feeder knows.
func (c *claimedJobs) running() []*claimedJob {
	all := slices.Clone(c.lost)
	for _, j := range c.byTicket {
		if !j.finished {
			all = append(all, j)
		}
	}
	return all
}
