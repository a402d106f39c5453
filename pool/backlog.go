package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// backlog is what the feeder knows of the queue's ready jobs.
//
// Invariant: a feeder with a free worker has maybeReady set, or waits in BRPOPLPUSH. So no ready
// job goes unnoticed.
type backlog struct {
	// What the last exchange said.
	maybeReady   bool          // a claim may find something
	filledClaim  bool          // the last claim got as many jobs as it asked for
	suspectsWait bool          // suspect jobs are among the ready jobs
	limited      bool          // the queue has a pause or a limit
	limitedFor   time.Duration // how long the pause or limit lets no job start
	claimAt      time.Time     // the end of limitedFor

	popping bool          // a BRPOPLPUSH is under way
	pop     chan struct{} // asks popOnRequest for a BRPOPLPUSH
	popped  chan bool     // receives when the BRPOPLPUSH ends: true if the feeder should claim

	changed    chan struct{} // a pub/sub message asks the feeder to claim and reconcile
	limitEased chan struct{} // a pub/sub message says that a limit may let a job start
}

func newBacklog() backlog {
	return backlog{pop: newSignal(), popped: make(chan bool, 1), changed: newSignal(), limitEased: newSignal()}
}

// update records the result of an exchange that asked for want jobs.
func (b *backlog) update(result *store.ExchangeResult, want int, mayTakeSuspect bool, now time.Time) {
	b.maybeReady, b.suspectsWait = result.More || result.Suspects && mayTakeSuspect, result.Suspects
	b.limited, b.limitedFor, b.claimAt = result.Limited, result.Wait, now.Add(result.Wait)
	if want > 0 {
		b.filledClaim = len(result.Claimed) == want
	}
}

func (b *backlog) startPop() {
	b.popping = true
	b.pop <- struct{}{}
}

// popOnRequest is a goroutine that runs one BRPOPLPUSH for each request. If the command fails, as
// it does on a full Redis, popOnRequest pauses and then tells the feeder to claim, so the feeder
// falls back to polling.
func (f *feeder) popOnRequest(ctx context.Context) {
	task := fmt.Sprintf("wait on the queue %q", f.queue)
	defer f.store.Outages.Forget(task)
	var backoff wait.Backoff
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.backlog.pop:
		}
		came, err := f.member.Pop(ctx)
		if ctx.Err() != nil {
			return
		}
		f.store.Outages.Note(task, err)
		if err != nil {
			wait.Sleep(ctx, backoff.Next(), nil)
		} else {
			backoff.Reset()
		}
		f.backlog.popped <- came || err != nil
	}
}
