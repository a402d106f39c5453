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
	routineTasks      atomic.Int32                // how many routine tasks are under way on the server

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
func (c *heartbeat) silence() time.Duration {
	if c.heard.IsZero() {
		return forever
	}
	if quiet := time.Since(c.heard); c.failed || quiet > 2*c.period+c.roundTrip {
		return max(quiet, time.Nanosecond)
	}
	return 0
}

func (c *heartbeat) run(ctx context.Context) {
	pinger := c.queue.Load().NewPinger()
	defer func() { pinger.Close() }()
	for pause := time.Duration(0); wait.Sleep(ctx, pause, nil); {
		if q := c.queue.Load(); q != pinger.Queue {
			pinger.Close()
			pinger = q.NewPinger()
		}
		sent := time.Now()
		// A refusal that does not mean "unavailable" still counts as an answer. If it stops pools
		// from renewing, it stops sweeps too.
		now, err := pinger.Ping(ctx)
		away := conn.Unavailable(err)
		c.dialed.Store(new(pinger.Dialed()))
		c.readClock(now, sent)
		c.note(away, time.Since(sent))
		pause = c.period
		if away {
			pause /= 2
		}
	}
}

func (c *heartbeat) note(away bool, roundTrip time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if away {
		c.failed = true
		return
	}
	silence := c.silence()
	if silence > 0 {
		c.latest.add(silence)
	}
	if silence > c.cronGrace {
		c.upSince = time.Now()
	}
	c.heard, c.roundTrip, c.failed = time.Now(), min(roundTrip, 2*c.period), false
}

// readClock records the server's time now, from the answer to a call that was sent at asked. It
// ignores a zero now. A jump forward counts as an outage of that length, since it ends leases in
// the same way.
func (c *heartbeat) readClock(now, asked time.Time) {
	if now.IsZero() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if jump := now.Sub(c.clock) - time.Since(c.clockAsked); !c.clock.IsZero() && jump > c.period {
		c.latest.add(jump)
	}
	c.clock, c.clockAsked = now, asked
}

func (c *heartbeat) hadTimeToRenew(lease time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.silence() == 0 && c.latest.hadTimeToRenew(lease)
}

// upFor returns how long ago the last downtime ended.
func (c *heartbeat) upFor() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.silence() > c.cronGrace {
		return 0
	}
	return time.Since(c.upSince)
}

// heartbeats has a heartbeat for each server that stores one of the mover's queues.
type heartbeats struct {
	mu       sync.Mutex
	byServer map[string]*heartbeat
}

// lastDialed returns the latest time before which a server may have restarted or failed over.
func (h *heartbeats) lastDialed() (last time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.byServer {
		if at := c.dialed.Load(); at != nil && at.After(last) {
			last = *at
		}
	}
	return last
}

// heartbeat returns what is known of the queue's server.
func (l *queueTasks) heartbeat(ctx context.Context) *heartbeat {
	server, _ := l.queue.Server(ctx) // nothing is known of a server that cannot be found
	l.heartbeats.mu.Lock()
	defer l.heartbeats.mu.Unlock()
	return cmp.Or(l.heartbeats.byServer[server], &heartbeat{})
}

// runHeartbeats pings the servers that store queues until ctx ends.
func (m *mover) runHeartbeats(ctx context.Context) {
	var pingers sync.WaitGroup
	defer pingers.Wait()
	stops := map[string]context.CancelFunc{}
	for ok := true; ok; ok = wait.Sleep(ctx, m.period(), m.findServers) {
		queues, err := m.queueOfEachServer(ctx)
		if err != nil {
			continue
		}
		m.heartbeats.mu.Lock()
		for server := range m.heartbeats.byServer {
			if queues[server] == nil {
				stops[server]()
				delete(m.heartbeats.byServer, server)
			}
		}
		for server, q := range queues {
			known := m.heartbeats.byServer[server]
			c := cmp.Or(known, &heartbeat{period: m.period(), cronGrace: m.cronGrace()})
			c.queue.Store(q)
			if known == nil {
				ctx, stop := context.WithCancel(ctx)
				m.heartbeats.byServer[server], stops[server] = c, stop
				pingers.Go(func() { c.run(ctx) })
			}
		}
		m.heartbeats.mu.Unlock()
	}
}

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
