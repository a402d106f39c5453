package pool

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// calls tracks the feeder's calls to Redis: which are under way, and when the next ones are due.
//
// Invariant: the feeder reconciles only while pending is 0, so its view of the pool's claimed jobs
// never races with its own calls. After any failure it reconciles before it claims again.
type calls struct {
	pending          int // exchanges that are prepared and not yet completed
	toSend, answered chan *pendingExchange
	exchangedAt      time.Time

	mustExchange, mustReconcile   bool
	renewAt, reconcileAt, retryAt time.Time
	renewEvery                    time.Duration
	backoff                       wait.Backoff
	keeper                        *leaseKeeper
}

// A pendingExchange is an exchange that has been prepared, and not yet completed.
type pendingExchange struct {
	*store.Exchange
	request  store.ExchangeRequest
	acked    []*claimedJob
	sent     time.Time
	upcoming *store.Upcoming // set on completion, if the exchange also moved due jobs
}

func newCalls(renewEvery time.Duration) calls {
	now := time.Now()
	return calls{
		toSend: make(chan *pendingExchange, maxPending), answered: make(chan *pendingExchange, maxPending),
		renewEvery: renewEvery, renewAt: now, reconcileAt: now.Add(renewEvery),
	}
}

// send is a goroutine that sends exchanges while the feeder's loop goes on. The loop completes each
// exchange once Redis has answered it.
func (c *calls) send(ctx context.Context) {
	for e := range c.toSend {
		e.Send(ctx)
		c.answered <- e
	}
}

// began notes an exchange that is about to be sent.
func (c *calls) began(e *pendingExchange) {
	c.pending, c.mustExchange, c.exchangedAt = c.pending+1, false, e.sent
	if e.request.Renew {
		c.renewAt = e.sent.Add(c.renewEvery)
	}
}

// note records the result of a call. After a failure the feeder pauses, renews its lease and
// reconciles.
func (c *calls) note(err error) {
	if err == nil {
		c.backoff.Reset()
		return
	}
	now := time.Now()
	c.retryAt, c.renewAt, c.mustReconcile = now.Add(min(c.backoff.Next(), c.renewEvery)), now, true
}

// A leaseKeeper renews the lease when the feeder's own renewal is late. That happens when the
// feeder's call carries large payloads over a slow link, or waits behind other queues' calls. While
// the feeder is on time, the keeper only resets a timer.
type leaseKeeper struct {
	member *store.Member
	every  time.Duration
	timer  *time.Timer
	// needed is set while the pool may have claimed jobs. A pool with no claimed jobs loses nothing
	// if its lease ends.
	needed atomic.Bool

	stopped atomic.Bool
}

func newLeaseKeeper(m *store.Member, every time.Duration) *leaseKeeper {
	k := &leaseKeeper{member: m, every: every}
	k.timer = time.AfterFunc(time.Hour, k.renew)
	k.renewed(time.Now())
	return k
}

// renewed notes that the feeder has renewed the lease, by a call that it sent at the given time.
func (k *leaseKeeper) renewed(sent time.Time) { k.timer.Reset(time.Until(sent.Add(k.every * 3 / 2))) }

func (k *leaseKeeper) renew() {
	if k.stopped.Load() {
		return
	}
	if k.needed.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), max(k.every, leaveTimeout))
		defer cancel()
		_ = k.member.Renew(ctx) // the feeder's own calls log an outage
	}
	k.timer.Reset(k.every / 2)
}

// stop ends the renewals. It does not wait for a renewal under way, which cannot bring back a lease
// that the pool has given up.
func (k *leaseKeeper) stop() {
	k.stopped.Store(true)
	k.timer.Stop()
}
