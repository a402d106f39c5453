// Package leader elects one process among many, with a lock in Redis.
//
// Each candidate tries SET key id NX PX lease. The one that succeeds leads, and
// renews the lock three times a lease. Renewal and release first check that the
// lock still holds the candidate's own id, so a leader that was frozen past its
// lease can neither extend nor delete its successor's lock. A leader that dies
// is replaced when its lease runs out; one that stops releases the lock and
// tells the others, so it is replaced at once.
//
// A lease cannot rule out two leaders: a process can freeze between checking
// the time and acting, and a failover can lose the lock. Use an election to
// avoid doing work twice, and make the work itself safe to do twice.
package leader

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/identity"
	"github.com/dueq-go/dueq/internal/report"
	"github.com/dueq-go/dueq/internal/wait"
)

// DefaultLease is the lease of a Config that sets none.
const DefaultLease = 3 * time.Second

const minLease = 100 * time.Millisecond

// Config is an election's settings. The zero Config is right for production.
type Config struct {
	// Lease is how long the lock outlives its holder. Default 3 s, at least 100 ms.
	Lease time.Duration
	// FailOpen makes a candidate lead without the lock once it has been unable to reach Redis for a
	// whole lease. It is for work that is better done twice than not at all. By default a leader
	// that cannot renew stops when its lease ends.
	FailOpen bool
	// OnChange is called when the candidate takes the lock, and when it no longer has the lock.
	OnChange func(leading bool)
	// TLS turns TLS on with this configuration. A rediss:// URL needs none.
	TLS *tls.Config
	// Credentials returns a login that may change, as jobs.Config.Credentials does.
	Credentials func(ctx context.Context) (user, password string, err error)
	// Logger defaults to logrus.StandardLogger().
	Logger logrus.FieldLogger
}

// A Candidate takes part in an election.
type Candidate struct {
	cfg    Config
	target conn.Target
	key    string
	id     string
	log    logrus.FieldLogger

	heldSince atomic.Pointer[time.Time] // nil unless the last renewal succeeded
}

// New returns a candidate for the lock at key, in the Redis at url. The URL is
// one that jobs.Open takes.
func New(url, key string, cfg Config) (*Candidate, error) {
	if key == "" {
		return nil, errors.New("the lock's key is empty: give one")
	}
	cfg.Lease = cmp.Or(cfg.Lease, DefaultLease)
	if cfg.Lease < minLease {
		return nil, fmt.Errorf("the lease is %s: give %s or more", cfg.Lease, minLease)
	}
	if cfg.Logger == nil {
		cfg.Logger = logrus.StandardLogger()
	}
	target, err := conn.Parse(url, cfg.TLS)
	if err == nil {
		target, err = target.WithCredentials(cfg.Credentials)
	}
	if err != nil {
		return nil, err
	}
	id := identity.New()
	return &Candidate{cfg: cfg, target: target, key: key, id: id, log: cfg.Logger.WithFields(logrus.Fields{"lock": key, "id": id})}, nil
}

// ID returns the candidate's id, which is the value of the lock's key while c leads.
func (c *Candidate) ID() string { return c.id }

// HeldFor returns how long c has had the lock with no failed renewal, or 0.
func (c *Candidate) HeldFor() time.Duration {
	if since := c.heldSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// Run campaigns until ctx ends, and calls lead each time c is elected. The
// context of lead ends when c no longer leads, and lead must then return.
//
// If lead returns by itself, c steps down and waits one lease, so that
// another gets a turn. Run outlasts Redis outages, and returns after lead has.
func (c *Candidate) Run(ctx context.Context, lead func(ctx context.Context) error) {
	ctx, cancel := wait.WithoutDeadline(ctx)
	defer cancel()
	l := lock{conn: conn.New(c.target, c.cfg.Lease), key: c.key, id: c.id, lease: c.cfg.Lease}
	defer l.conn.Close()
	l.conn.Warn = func(message string) { c.log.Warn(message) }
	r := &campaign{Candidate: c, lock: l, lead: lead, outages: report.NewOutages(c.log), wake: make(chan struct{}, 1)}

	// A release of the lock ends the wait for the next try.
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { l.conn.Subscribe(ctx, l.channel(), func(string) { wait.Signal(r.wake) }) })

	for wait.Sleep(ctx, r.tryLock(ctx), r.wake) {
		if r.term.returnedEarly() && ctx.Err() == nil {
			c.log.WithError(r.term.err).Warn("stepping down")
			r.resign(ctx)
			wait.Sleep(ctx, c.cfg.Lease, nil)
		}
	}
	r.resign(ctx)
}
