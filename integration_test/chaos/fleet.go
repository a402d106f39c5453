package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/integration_test/internal/proxy"
	"github.com/dueq-go/dueq/internal/testkit/redisproc"
)

const namespace = "chaos"

// A fleet is one Redis and the processes that use it.
type fleet struct {
	node    harness.Binary
	dir     string
	redis   *redisproc.Server
	members []*member

	mu      sync.Mutex
	network kind // the cut or silence that Redis is in, or ""
}

// A member is a place in the fleet, held by one process after another.
type member struct {
	fleet *fleet
	role  string
	index int
	args  []string
	proxy *proxy.Proxy

	process *harness.Process
	lives   int
	network kind // its own cut or silence, guarded by fleet.mu
}

func redisBinary() string { return cmp.Or(os.Getenv("DUEQ_TEST_REDIS_BIN"), "redis-server") }

// startFleet starts Redis, movers and workers, which write their journals in dir.
func startFleet(ctx context.Context, node harness.Binary, dir string, movers, workers int, args ...string) (*fleet, error) {
	redis, err := redisproc.Start(redisBinary(), "--appendonly", "yes", "--appendfsync", "always")
	if err != nil {
		return nil, fmt.Errorf("%w (install redis-server, or name one in DUEQ_TEST_REDIS_BIN)", err)
	}
	f := &fleet{node: node, dir: dir, redis: redis}
	for i := range movers + workers {
		role := "worker"
		if i < movers {
			role = "mover"
		}
		if err := f.add(ctx, role, args...); err != nil {
			return nil, errors.Join(err, f.close())
		}
	}
	return f, nil
}

func (f *fleet) add(ctx context.Context, role string, args ...string) error {
	p, err := proxy.Start(f.redis.Addr())
	if err != nil {
		return err
	}
	m := &member{fleet: f, role: role, index: len(f.all(role)) + 1, args: args, proxy: p}
	f.members = append(f.members, m)
	return m.start(ctx)
}

func (f *fleet) all(role string) []*member {
	var found []*member
	for _, m := range f.members {
		if m.role == role {
			found = append(found, m)
		}
	}
	return found
}

// setNetwork puts m, or Redis if m is nil, in a cut or silence; "" ends it.
// A member's network heals only when neither it nor Redis is in one.
func (f *fleet) setNetwork(m *member, k kind) {
	f.mu.Lock()
	defer f.mu.Unlock()
	affected := []*member{m}
	if m == nil {
		f.network, affected = k, f.members
	} else {
		m.network = k
	}
	for _, m := range affected {
		switch cmp.Or(k, m.network, f.network) {
		case cut:
			m.proxy.Cut()
		case silence:
			m.proxy.Silence()
		default:
			m.proxy.Heal()
		}
	}
}

func (f *fleet) close() error {
	var err error
	for _, m := range f.members {
		err = errors.Join(err, m.retire())
		m.proxy.Close()
	}
	return errors.Join(err, f.redis.Close())
}

func (m *member) place() string { return fmt.Sprint(m.role, m.index) }

// name is that of the member's present process, in the fault log and of its files.
func (m *member) name() string { return fmt.Sprintf("%s.%d", m.place(), m.lives) }

func (m *member) journal() string { return m.name() + ".journal" }

func (m *member) start(ctx context.Context) error {
	if err := m.retire(); err != nil {
		return err
	}
	m.lives++
	launcher := harness.Launcher{Binary: m.fleet.node, URL: m.proxy.URL(), Namespace: namespace}
	p, err := launcher.Start(append([]string{m.role, filepath.Join(m.fleet.dir, m.journal())}, m.args...)...)
	if err != nil {
		return err
	}
	m.process = p
	return p.Await(ctx, "up\n")
}

// retire kills the process if it still runs, and saves its log.
func (m *member) retire() error {
	if m.process == nil {
		return nil
	}
	m.process.Kill()
	return os.WriteFile(filepath.Join(m.fleet.dir, m.name()+".log"), []byte(m.process.Stderr.String()), 0o600)
}

// alive is an error if the process has ended, so that no restart hides a crash.
func (m *member) alive() error {
	if m.process.Running() {
		return nil
	}
	return fmt.Errorf("%s ended by itself:\n%s", m.name(), m.process.Stderr.Tail(40))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// until polls done until it reports true or fails.
func until(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
	}
}
