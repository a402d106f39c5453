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

// After an outage of Redis every lease looks over, and every tick missed. A mover
// that is merely busy must not think so. So each mover, leading or not, pings
// each server on a goroutine that does nothing else, and only that decides what was an outage.

// forever is the length of the outage before a mover's first ping, of which it knows nothing.
const forever = 365 * 24 * time.Hour

// An outage is the latest time in which pools may have been unable to renew.
type outage struct {
	ended  time.Time
	length time.Duration
}

// add notes an outage that has just ended. What is left of the time that an earlier one gave still counts.
func (o *outage) add(length time.Duration) {
	now := time.Now()
	if !o.ended.IsZero() {
		length = max(length, min(o.length, longestGrace)-now.Sub(o.ended))
	}
	o.ended, o.length = now, length
}

// longestGrace bounds what is carried over from one outage to the next. It is the default lease.
const longestGrace = 10 * time.Second

// hadTimeToRenew reports whether a pool has had as long as the outage lasted, or else its whole lease.
func (o outage) hadTimeToRenew(lease time.Duration) bool {
	return time.Since(o.ended) >= min(o.length, lease)
}

// A heartbeat is what a mover knows of one server.
type heartbeat struct {
	period, cronGrace time.Duration
	queue             atomic.Pointer[store.Queue] // one that the server holds
	routineTasks      atomic.Int32                // that are under way

	mu        sync.Mutex
	heard     time.Time // its last answer, or zero
	roundTrip time.Duration
	failed    bool // since then
	// The server's clock read clock at some time after the host's read clockAsked.
	clock, clockAsked time.Time
	latest            outage
	upSince           time.Time // the end of the latest outage that was longer than cronGrace
}

// silence returns for how long the server has not been heard, if that is an outage, and otherwise 0.
// A slow link is none: what the last ping took is allowed for the next.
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
		// Any other refusal is still an answer. If it stops pools from renewing, it stops sweeps too.
		now, err := pinger.Ping(ctx)
		away := conn.Unavailable(err)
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

// readClock takes the server's time, or zero, from the answer to a call that was sent at asked.
// A jump forward ends leases just as an outage of that length would.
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

// heartbeats are those with the servers that hold a mover's queues.
type heartbeats struct {
	mu       sync.Mutex
	byServer map[string]*heartbeat
}

// heartbeat returns what is known of the queue's server.
func (l *queueLoop) heartbeat(ctx context.Context) *heartbeat {
	server, _ := l.queue.Server(ctx) // nothing is known of a server that cannot be found
	l.heartbeats.mu.Lock()
	defer l.heartbeats.mu.Unlock()
	return cmp.Or(l.heartbeats.byServer[server], &heartbeat{})
}

// runHeartbeats pings the servers that hold queues until ctx ends.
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
