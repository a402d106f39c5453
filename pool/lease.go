package pool

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/store"
)

// A leaseKeeper renews the lease when the feeder is late in doing so: because its
// call carries large payloads over a slow link, or waits behind other queues' calls.
// Otherwise it only resets a timer.
type leaseKeeper struct {
	member *store.Member
	every  time.Duration
	timer  *time.Timer
	// needed is set while the pool may hold jobs. One that holds none loses nothing with its lease.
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

// stop does not wait for a renewal under way. That cannot bring back a lease that the pool has given up.
func (k *leaseKeeper) stop() {
	k.stopped.Store(true)
	k.timer.Stop()
}
