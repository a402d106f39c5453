package pool

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/pool/internal/run"
)

// A heldJob is a job that the pool has claimed, with what the feeder notes about it.
type heldJob struct {
	*run.Run
	claim    *claim // nil if no handler runs
	finished bool   // it waits to be acknowledged
	lost     bool   // its handler runs, but it is no longer the pool's
	inDoubt  bool   // an acknowledgement was sent and not answered
}

// A claim is the jobs that one exchange started. Redis acknowledges them most cheaply together.
type claim struct {
	size      int
	running   int          // as far as the feeder has heard
	executing atomic.Int64 // as far as the workers know
}

// heldJobs are the jobs that the pool has claimed from one queue.
//
// Invariant: a claimed job is in loads until it has its payload, and then in byTicket until
// Redis has answered its acknowledgement. Only a reconciliation moves it to lost instead.
type heldJobs struct {
	byTicket   map[record.Ticket]*heldJob
	lost       []*heldJob    // still running, but no longer the pool's
	loads      []*load       // waiting for their payloads
	loaded     chan struct{} // the first of loads has ended
	hasSuspect bool          // one of them has crashed twice or more

	// finished are those of byTicket that wait to be acknowledged. The other fields are about them.
	finished      []*heldJob
	finishedAt    time.Time // of the first
	allPlainDone  bool      // every one is a plain job that succeeded, and nobody awaits its result
	inEndedClaims int       // how many belong to claims with no job left running
}

func newHeldJobs(size int) heldJobs {
	return heldJobs{byTicket: make(map[record.Ticket]*heldJob, size), loaded: newSignal()}
}

func (held *heldJobs) add(r *run.Run) *heldJob {
	h := &heldJob{Run: r}
	held.byTicket[r.Job.Ticket] = h
	return h
}

// finish lines a job up to be acknowledged.
func (held *heldJobs) finish(h *heldJob) {
	h.finished = true
	if len(held.finished) == 0 {
		held.finishedAt, held.allPlainDone = time.Now(), true
	}
	held.allPlainDone = held.allPlainDone && h.Ack.Outcome == record.Done && h.Ack.KeepResult == 0 && h.Job.Format() == record.PlainFormat
	held.finished = append(held.finished, h)
}

// finishUnstarted lines up a job that no handler has had.
func (held *heldJobs) finishUnstarted(r *run.Run) { held.finish(held.add(r)) }

// takeFinished returns the first n finished jobs, for an exchange.
func (held *heldJobs) takeFinished(n int) []*heldJob {
	taken := held.finished[:n:n]
	held.finished, held.inEndedClaims = held.finished[n:], 0
	return taken
}

// putBack undoes takeFinished, for jobs whose acknowledgement is to be sent again.
func (held *heldJobs) putBack(jobs []*heldJob, taken time.Time) {
	if len(jobs) > 0 {
		held.finished, held.finishedAt, held.allPlainDone = append(jobs, held.finished...), taken, false
	}
}

// endedClaimsFirst moves to the front the finished jobs whose claim has no job left running, and returns how many.
func (held *heldJobs) endedClaimsFirst() (n int) {
	for i, h := range held.finished {
		if h.claim == nil || h.claim.running == 0 {
			held.finished[n], held.finished[i] = h, held.finished[n]
			n++
		}
	}
	return n
}

// running returns the jobs whose handler has not been seen to return.
func (held *heldJobs) running() []*heldJob {
	all := slices.Clone(held.lost)
	for _, h := range held.byTicket {
		if !h.finished {
			all = append(all, h)
		}
	}
	return all
}
