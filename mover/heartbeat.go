package mover

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/wait"
)

// After an outage of Redis every lease seems to be over, and every tick seems missed, so a mover
// must allow for outages. But a mover that is merely busy must not mistake its own delay for an
// outage. So each mover, leading or not, pings each server on a goroutine that does nothing else,
// and only those pings decide what was an outage.

// forever is the outage length that a mover assumes for the time before its first ping, of which it
// knows nothing.
const forever = 365 * 24 * time.Hour

// An outage is the latest period in which pools may have been unable to renew their leases.
type outage struct {
	ended  time.Time
	length time.Duration
}

// add records an outage that has just ended. Pools keep whatever is left of the time to renew that
// an earlier outage gave them.
func (o *outage) add(length time.Duration) {
	now := time.Now()
	if !o.ended.IsZero() {
		length = max(length, min(o.length, longestGrace)-now.Sub(o.ended))
	}
	o.ended, o.length = now, length
}

// longestGrace bounds what is carried over from one outage to the next. It is the default lease.
const longestGrace = 10 * time.Second

// hadTimeToRenew reports whether a pool has had time to renew since the outage ended: as long as
// the outage lasted, or its whole lease if that is shorter.
func (o outage) hadTimeToRenew(lease time.Duration) bool {
	return time.Since(o.ended) >= min(o.length, lease)
}

// A heartbeat pings one Redis server, and records what the mover knows of its outages and its clock.
type heartbeat struct {
	period, cronGrace time.Duration
	queue             atomic.Pointer[store.Queue] // any queue on the server
	stop              context.CancelFunc
	routineTasks      atomic.Int32 // how many routine tasks are under way on the server

	dialed atomic.Pointer[time.Time] // when the pings last needed a new connection

	mu        sync.Mutex
	heard     time.Time // when the server last answered, or zero
	roundTrip time.Duration
	failed    bool // a ping has failed since heard
	// clock is the last reading of the server's clock. clockAsked is the host's time just before
	// that reading was requested.
	clock, clockAsked time.Time
	latest            outage
	upSince           time.Time // the end of the latest outage that was longer than cronGrace
}

// silence returns how long ago the server last answered if that counts as an outage, and otherwise
// 0. A slow link is not an outage: the next ping is allowed as long as the last ping took.
func (h *heartbeat) silence() time.Duration {
	if h.heard.IsZero() {
		return forever
	}
	if quiet := time.Since(h.heard); h.failed || quiet > 2*h.period+h.roundTrip {
		return max(quiet, time.Nanosecond)
	}
	return 0
}

func (h *heartbeat) run(ctx context.Context) {
	pinger := h.queue.Load().NewPinger()
	defer func() { pinger.Close() }()
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); {
		if q := h.queue.Load(); q != pinger.Queue {
			pinger.Close()
			pinger = q.NewPinger()
		}
		sent := time.Now()
		// A refusal that does not mean "unavailable" still counts as an answer. If it stops pools
		// from renewing, it stops sweeps too.
		now, err := pinger.Ping(ctx)
		unavailable := conn.Unavailable(err)
		h.dialed.Store(new(pinger.Dialed()))
		h.readClock(now, sent)
		h.note(unavailable, time.Since(sent))
		pause = h.period
		if unavailable {
			pause /= 2
		}
	}
}

// note records the result of a ping.
func (h *heartbeat) note(unavailable bool, roundTrip time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if unavailable {
		h.failed = true
		return
	}
	silence := h.silence()
	if silence > 0 {
		h.latest.add(silence)
	}
	if silence > h.cronGrace {
		h.upSince = time.Now()
	}
	h.heard, h.roundTrip, h.failed = time.Now(), min(roundTrip, 2*h.period), false
}

// readClock records the server's time now, from the answer to a call that was sent at asked. It
// ignores a zero now. A jump forward counts as an outage of that length, since it ends leases in
// the same way.
func (h *heartbeat) readClock(now, asked time.Time) {
	if now.IsZero() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if jump := now.Sub(h.clock) - time.Since(h.clockAsked); !h.clock.IsZero() && jump > h.period {
		h.latest.add(jump)
	}
	h.clock, h.clockAsked = now, asked
}

func (h *heartbeat) hadTimeToRenew(lease time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.silence() == 0 && h.latest.hadTimeToRenew(lease)
}

// upFor returns how long ago the last downtime ended.
func (h *heartbeat) upFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.silence() > h.cronGrace {
		return 0
	}
	return time.Since(h.upSince)
}

// heartbeats has a heartbeat for each server that stores one of the mover's queues.
type heartbeats struct {
	mu       sync.Mutex
	byServer map[string]*heartbeat
}

// lastDialed returns the latest time before which a server may have restarted or failed over.
func (all *heartbeats) lastDialed() (last time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, h := range all.byServer {
		if at := h.dialed.Load(); at != nil && at.After(last) {
			last = *at
		}
	}
	return last
}

// heartbeat returns what is known of the queue's server.
func (q *queueTasks) heartbeat(ctx context.Context) *heartbeat {
	server, _ := q.queue.Server(ctx) // nothing is known of a server that cannot be found
	q.heartbeats.mu.Lock()
	defer q.heartbeats.mu.Unlock()
	return cmp.Or(q.heartbeats.byServer[server], &heartbeat{})
}

// runHeartbeats pings the servers that store queues until ctx ends.
func (m *mover) runHeartbeats(ctx context.Context) {
	var pingers sync.WaitGroup
	defer pingers.Wait()
	for ok := true; ok; ok = wait.Sleep(ctx, m.period(), m.findServers) {
		queues, err := m.queueOfEachServer(ctx)
		if err != nil {
			continue
		}
		m.heartbeats.mu.Lock()
		for server, h := range m.heartbeats.byServer {
			if q := queues[server]; q != nil {
				h.queue.Store(q)
				delete(queues, server)
			} else {
				h.stop()
				delete(m.heartbeats.byServer, server)
			}
		}
		for server, q := range queues { // the servers that are new
			ctx, stop := context.WithCancel(ctx)
			h := &heartbeat{period: m.period(), cronGrace: m.cronGrace(), stop: stop}
			h.queue.Store(q)
			m.heartbeats.byServer[server] = h
			pingers.Go(func() { h.run(ctx) })
		}
		m.heartbeats.mu.Unlock()
	}
}

// queueOfEachServer returns one queue for each server, through which to ping that server.
func (m *mover) queueOfEachServer(ctx context.Context) (map[string]*store.Queue, error) {
	queues := map[string]*store.Queue{}
	for _, name := range m.directory.names() {
		q := m.store.Queue(name)
		server, err := q.Server(ctx)
		if err != nil {
			return nil, err
		}
		queues[server] = cmp.Or(queues[server], q)
	}
	return queues, nil
}
